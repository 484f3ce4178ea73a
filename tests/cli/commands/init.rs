use super::*;
use crate::support::sandbox::snapshot;

fn catalog(sandbox: &Sandbox) -> TestCatalog {
    let mut catalog = TestCatalog::new(sandbox, "team");
    catalog.meta = json!({ "name": "t", "required": ["mcp:api"], "recommended": ["skill:review"] });
    catalog.secret_server("api").skill("review", "").skill("extra", "");
    catalog
}

fn init(catalog: &TestCatalog, flags: &str) -> String {
    format!("init {} {APPLY} --secret-env TOKEN=MY_PAT {flags}", catalog.path())
}

#[test]
fn a_script_gets_the_required_and_the_recommended() {
    let sandbox = Sandbox::new();
    let catalog = catalog(&sandbox);
    let report = sandbox.rigger(&init(&catalog, "--json")).ok().json();
    assert_eq!(report["install"]["outcome"], "applied");
    assert_eq!(listed(&sandbox, "ls --installed"), ["principal/mcp:api", "principal/skill:review"]);
    assert_eq!(read_json(config_file(&sandbox))["assistants"], json!(["opencode"]));
    sandbox.rigger("init --yes").ok().says("Already up to date");
}

#[test]
fn a_second_init_keeps_other_catalogs_comments_and_its_pin() {
    let sandbox = Sandbox::new();
    let mut catalog = catalog(&sandbox);
    catalog.release(&sandbox, "v1.0.0");
    catalog.skill("review", "Newer.").release(&sandbox, "v2.0.0");
    let catalogs = "{\"name\": \"principal\", \"url\": \"/old\", \"ref\": \"x\"}, // ours\n{\"name\": \"other\", \"url\": \"/other\"}";
    write(config_file(&sandbox), format!("{{\"catalogs\": [\n{catalogs}\n]}}\n"));
    sandbox.rigger(&init(&catalog, "--ref v1.0.0")).ok().says("stood for /old").says("v1.0.0");
    sandbox.rigger(&init(&catalog, "")).ok().never_says("v2.0.0");
    assert!(read(config_file(&sandbox)).contains("// ours"));
    assert_eq!(
        read_json(config_file(&sandbox))["catalogs"],
        json!([{ "name": "principal", "url": catalog.dir, "ref": "v1.0.0" }, { "name": "other", "url": "/other" }])
    );
}

#[test]
fn nothing_is_saved_without_a_readable_catalog_and_consent() {
    let sandbox = Sandbox::new();
    let catalog = catalog(&sandbox);
    sandbox.rigger("init ../nowhere --yes").says("does not exist").never_says("[ok]");
    sandbox.rigger("init --yes").exits(2).says("rigger init <url>");
    sandbox.rigger(&format!("init {}", catalog.path())).exits(2).says("non-interactive session");
    sandbox.rigger(&init(&catalog, "--dry-run")).ok().says("+ principal/skill:review");
    assert!(!config_file(&sandbox).exists());
    assert!(snapshot(&sandbox.home).is_empty());
}
