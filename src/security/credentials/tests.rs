use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn random(len: usize) -> String {
    "q7Lm2ZxR9vKd4TbW8nYc3HsJ6fPg5".chars().cycle().take(len).collect()
}

fn github() -> String {
    format!("ghp_{}", random(36))
}

fn private_key(line_break: &str) -> String {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    [begin, random(64), random(30), end].join(line_break)
}

#[test]
fn tokens_are_found_wherever_a_word_can_start() {
    let token = github();
    for before in ["", "x = ", "\\n", "${T:-", "a%3D", "TOKEN_", "é", "a-very-long-word-before-it "]
    {
        let text = format!("{before}{token}\"");
        let span = before.len()..before.len() + token.len();
        assert_eq!(
            find(text.as_bytes()),
            [Credential { kind: "a GitHub token", span }],
            "{before}"
        );
    }
    assert_eq!(find(format!("AKIA{}", random(16).to_uppercase()).as_bytes()).len(), 1);
}

#[test]
fn placeholders_and_lookalikes_are_not_found() {
    for text in [
        format!("ghp_{}", "x".repeat(36)),
        format!("ghp_{}", "0".repeat(36)),
        format!("AKIA{}EXAMPLE", "IOSFODNN7"),
        format!("sk-ant-{}", "your-key-goes-here-0123456789"),
        format!("task-{}", random(40)),
        "npm_config_registry_with_a_long_ordinary_name_after_it".to_owned(),
        private_key("\n").replace(&random(64), "MIIEvQ..."),
    ] {
        assert_eq!(find(text.as_bytes()), [], "{text}");
    }
}

#[test]
fn private_keys_are_found_and_masked_with_any_line_break() {
    for line_break in ["\n", "\r\n", "\\n", "\n    "] {
        let key = private_key(line_break);
        assert_eq!(find(key.as_bytes()).len(), 1);
        assert!(!mask(&key).contains(&random(8)));
    }
    assert_eq!(mask_assignments(&format!("  {}", random(64))), "  ***");
}

#[test]
fn names_are_judged_by_their_words() {
    let sensitive = "TOKEN GITHUB_TOKEN_2 clientSecret PGPASSWORD API_KEY x-api-key Authorization \
                     Cookie MY_GH_PAT X-Auth X-Access-Key --password MYSQL_PWD APIKey";
    let plain = "MAX_TOKENS TOKEN_FILE PATH PWD key author AUTH_MODE JIRA_PROJECT_KEY tokenizer \
                 bearer_token_env_var --no-auth oauth é";
    sensitive.split(' ').for_each(|name| assert!(is_sensitive_name(name), "{name}"));
    plain.split(' ').for_each(|name| assert!(!is_sensitive_name(name), "{name}"));
}

#[test]
fn literals_are_told_from_references_and_settings() {
    let opaque = random(24);
    for (name, value) in [
        ("NOTE", github()),
        ("Authorization", format!("Bearer {opaque}")),
        ("Cookie", format!("session={opaque}; theme=dark")),
        ("TOKEN", format!("${{TOKEN:-{opaque}}}")),
        ("DATABASE", format!("postgres://app:{opaque}@db/app")),
        ("url", format!("https://host/mcp?key={opaque}")),
    ] {
        assert!(holds_credential(name, &value), "{value}");
    }
    let harmless = ["Bearer ${T1}", "{env:T1}", "$TOKEN_1", "", "true", "<token-1>", "/run/key1"];
    for value in harmless.into_iter().chain(["your-token-1", "MY_TOKEN_1", "see step 2 above"]) {
        assert!(!holds_credential("TOKEN", value), "{value}");
    }
    assert!(!holds_credential("COMMIT", &opaque));
}

#[test]
fn a_server_is_searched_under_every_key() {
    let found = |server: serde_json::Value, least| {
        in_server(&server, least).iter().map(ServerField::path).collect::<Vec<_>>().join(" ")
    };
    let opaque = random(12);
    let server = serde_json::json!({
        "args": ["--commit", opaque, "--token", "--quiet", "--token", opaque],
        "auth": {"type": "basic", "value": opaque, "password": 123456},
        "headers": [{"name": "X-Api-Key", "value": opaque}],
        "env_http_headers": {"Authorization": "TOKEN123"},
        "env": {"A": "postgres://app:sunshine@db", "B": "postgres://user:password@db"},
    });
    let certain = "args[5] auth.value headers[0].value";
    assert_eq!(found(server.clone(), Certainty::Certain), certain);
    let possible = "args[5] auth.value auth.password headers[0].value env.A";
    assert_eq!(found(server, Certainty::Possible), possible);
}

#[test]
fn a_lookup_command_may_name_any_item() {
    let fill = |command: &str| {
        (command.replace("ID", &random(26)).replace("GITHUB", &github()))
            .replace("UU", "3f2b8c1e-9a4d-4e7b-b6c5-0d1e2f3a4b5c")
    };
    for command in [
        "op read op://Private/ID/credential",
        "op item get ID --fields label=password --reveal",
        "bw get password UU --session \"$BW_SESSION\"",
        "bws secret get UU | jq -r .value",
        "lpass show --password 4829175036482917503",
        "ksm secret notation keeper://ID/field/password",
        "gcloud secrets versions access latest --secret=github-2024",
        "aws secretsmanager get-secret-value --secret-id arn:aws:secretsmanager:eu:1:secret:a-Xy12Zq",
        "vault kv get -field=token secret/ID",
        "secret-tool lookup token ID",
        "cat /tmp/tmp.ID/token",
        "/nix/store/ID-helper/bin/token",
        "C:\\Users\\ID\\token.cmd",
        "echo ID | lookup",
        "lpass show --password work/github2",
        "pass show work/api-key:prod2024",
        "gpg -d --default-key ID token.gpg",
        "curl -u admin:$PASSWORD1 https://host",
    ] {
        assert!(!command_holds_credential(&fill(command)), "{command}");
    }
    for command in [
        "ID",
        "UU",
        "echo ID",
        "printf %s 'ID'",
        "lookup GITHUB",
        "VAULT_TOKEN=ID vault read x",
        "curl -H 'Authorization: Bearer ID' https://host",
        "curl https://me:ID@host",
        "curl https://me:hunter22@host",
        "curl -u admin:hunter22 https://host",
        "lookup --password=hunter22",
        "lookup --password ID",
        "BW_SESSION=ID== bw get password github",
        "bw get password github --session ID==",
    ] {
        assert!(command_holds_credential(&fill(command)), "{command}");
    }
}

#[test]
fn pasted_tokens_are_told_from_variable_names() {
    let short = ["ghp_your_token", "sk_live_abc", "hf_abcDEF", "AKIA1234"].map(str::to_owned);
    for word in short.into_iter().chain([github(), random(24), "0f".repeat(16)]) {
        assert!(looks_like_pasted_token(&word), "{word}");
    }
    let names = "MY_GH_PAT npm_config_token hf_token npm_token GITHUB_PERSONAL_ACCESS_TOKEN \
                 ASIA_TOKEN myCompanyGitHubToken2 S3_K8S_E2E_OAUTH2_TOKEN CONTEXT7_API_KEY";
    names.split(' ').for_each(|name| assert!(!looks_like_pasted_token(name), "{name}"));
}

#[test]
fn urls_lose_their_credentials() {
    for (text, shown) in [
        ("https://me:pw@host/a", "https://me:***@host/a"),
        ("https://me:p@w@host/a@b", "https://me:***@host/a@b"),
        ("https://me:p/w@host/a", "https://me:***@host/a"),
        ("'https://abc@host' failed", "'https://***@host' failed"),
        ("redis://:pw@host", "redis://:***@host"),
        ("http://h/?a=1&api_key=abc&b=2", "http://h/?a=1&api_key=***&b=2"),
        ("http://h/?to=ftp://u:pw@g", "http://h/?to=ftp://u:***@g"),
    ] {
        assert_eq!(mask(text), shown);
    }
}

#[test]
fn references_addresses_and_hashes_stay_visible() {
    let hash = "9f86d081".repeat(8);
    for text in [
        "https://${USER}:${PASSWORD}@host/?token=${TOKEN}&key={env:KEY}",
        "https://{env:USER}:{env:PASSWORD}@host",
        "git@host:team/repo.git ssh://git@host/repo https://host:8080/@scope/name",
        r#""Authorization": "Bearer ${TOKEN}", "auth": {"#,
        r#""token": "${API_TOKEN:-}", "secret": true"#,
        "MAX_TOKENS=100 --token --verbose",
        &hash,
    ] {
        assert_eq!(mask_assignments(text), text);
    }
}

#[test]
fn assignments_are_masked_in_every_notation() {
    for line in [
        r#"  "API_KEY": "§", "b": "c""#,
        "\"API_KEY\":\n  \"§\"",
        r#""Authorization":"Bearer §""#,
        r#"["--header", "Authorization: Bearer §"]"#,
        "[\"--token\",\n  \"§\"]",
        r#""x": "{\"token\": \"§\"}""#,
        r#""x": "${API_TOKEN:-§}""#,
        "password = '§'",
        "  secret: §",
        "export DB_PASSWORD=§ next",
        "run --api-key § --token=§",
    ] {
        assert_eq!(mask_assignments(&line.replace('§', "plain")), line.replace('§', MASK));
    }
    assert_eq!(mask_assignments(r#""token": "a\"b c""#), r#""token": "***""#);
}

#[test]
fn a_long_line_of_flags_without_values_stays_as_it_is() {
    let line = "--token :".repeat(50_000) + "--verbose";
    assert_eq!(mask_assignments(&line), line);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Config::default() })]

    #[test]
    fn any_text_can_be_masked_and_json_stays_valid(picks in prop::collection::vec(0..24usize, 0..14)) {
        let (token, key, tail) = (github(), private_key("\n"), format!("pm_{}", random(36)));
        let pieces = [
            "https://", "://", ":", "@", "/", "?", "token", "=", "\"", "\\", "\n", " ", "é", "${",
            "}", ":-", "--", ",", "'", "\u{1b}", "Bearer ", &token, &key, &tail,
        ];
        let text: String = picks.iter().map(|pick| pieces[*pick]).collect();
        let json = serde_json::to_string(&[&text, &text]).unwrap();
        prop_assert!(serde_json::from_str::<[String; 2]>(&mask(&json)).is_ok());
        prop_assert!(mask_assignments(&text).len() <= text.len() * MASK.len());
        prop_assert!(holds_credential("token", &text) || find(text.as_bytes()).is_empty());
    }
}
