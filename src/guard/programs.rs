//! What well-known programs do with their arguments.

use super::Reach;
use crate::formats::paths;
use crate::model::limits;

/// Programs that start the command in their arguments, with their options that take a value and
/// the number of operands that come first.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("builtin busybox caffeinate command noglob nohup setsid unbuffer", "", 0),
    ("doas sudo", "-u -g -h -p -r -t -C -D -R -T -U --user --group --chdir", 0),
    ("env", "-u -C -P --unset --chdir", 0),
    ("exec", "-a", 0),
    ("flock", "-w -E", 1),
    ("ionice nice", "-c -n --adjustment", 0),
    ("stdbuf", "-i -o -e", 0),
    ("time", "-f -o", 0),
    ("timeout", "-s -k --signal --kill-after", 1),
    ("xargs", "-a -d -n -s -E -I -L -P --max-args --max-procs --delimiter", 0),
];
/// The programs that Claude Code's own rules were seen to look into.
const KNOWN_TO_CLAUDE: &str = "awk base64 cat command cp env exec grep head nice nohup rm sed stdbuf \
    sudo tac tail tee time timeout touch xargs";
pub(super) const STDIN: &str = "/dev/stdin";
const SHELLS: &str = "sh bash dash zsh ksh ash fish su";
/// Programs that take options before their subcommand, with those that have a value.
const WITH_SUBCOMMANDS: &[(&str, &str)] = &[
    ("aws", "--profile --region --output --endpoint-url"),
    ("cargo", "-C -Z --color --config"),
    ("docker podman", "-c -H -l --config --context --host --log-level"),
    ("git", "-C -c --git-dir --work-tree --namespace --config-env"),
    (
        "helm kubectl oc",
        "-n -s --cluster --context --kube-context --kubeconfig --namespace --server --user",
    ),
    ("npm pnpm yarn", "-C -F --cwd --dir --filter --prefix --registry --workspace"),
    ("terraform tofu", ""),
];

const READERS: &str = ". base32 base64 bat cat cmp column comm cut diff emacs expand fmt fold gzip head \
    hexdump iconv join less more nano nl od paste pr rev sort source strings tac tail tar uniq vi \
    view vim wc xxd zcat zip get-content";
/// Their first operand is a pattern or a program, unless an option gives that.
const SEARCHERS: &str = "ack ag awk egrep fgrep gawk grep jq perl rg sed yq";
const COPIERS: &str = "cp install ln mv rsync scp";
const WRITERS: &str = "chgrp chmod chown mkdir mv rm rmdir shred tee touch truncate unlink";
const FETCHERS: &str = "curl http https wget xh";
/// The options of `grep` and its like whose value is no file.
const GREP_OPTIONS: &str =
    "-e -g -m -t -A -B -C --glob --iglob --regexp --exclude --exclude-dir --include";

pub(super) enum Use<'a> {
    Runs(Vec<String>),
    /// Likewise, with the words of its standard input as further arguments.
    RunsOnInput(Vec<String>),
    RunsScript(String),
    /// It runs what it gets on standard input.
    RunsInput,
    Prints(String),
    /// It passes its standard input on.
    PrintsInput,
    /// Its arguments or its standard input are a patch in Codex's format.
    Patches,
    Enters(Option<&'a str>),
    Reads(&'a str),
    Writes(String),
    Fetches(&'a str),
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| !known.is_empty() && known == word)
}

/// What it takes to see what the program does with its arguments.
pub(super) fn reach(program: &str) -> Reach {
    if is_among(KNOWN_TO_CLAUDE, paths::program(program)) { Reach::Wrapped } else { Reach::Hidden }
}

/// Whether `arg` gives a short option, perhaps in a cluster, or its long form.
fn is_option(arg: &str, short: char, long: &str) -> bool {
    match arg.strip_prefix("--") {
        Some(name) => name.split('=').next().is_some_and(|name| is_among(long, name)),
        None => arg.strip_prefix('-').is_some_and(|letters| {
            letters.chars().take_while(char::is_ascii_alphanumeric).any(|c| c == short)
        }),
    }
}

/// The values of an option, as in `-o x`, `-so x`, `-ox`, `--output x` and `--output=x`.
fn values<'a>(args: &'a [String], short: char, long: &str) -> Vec<&'a str> {
    let given = args.iter().enumerate().filter(|(_, arg)| is_option(arg, short, long));
    let value = |(at, arg): (usize, &'a String)| {
        let joined = arg.split_once(if arg.starts_with("--") { '=' } else { short });
        joined.map(|it| it.1).filter(|it| !it.is_empty()).or(args.get(at + 1).map(String::as_str))
    };
    given.filter_map(value).collect()
}

/// What follows the leading options.
fn after_options<'a>(mut args: &'a [String], with_value: &str) -> &'a [String] {
    while let Some((option, rest)) = args.split_first().filter(|(it, _)| it.starts_with('-')) {
        // In a cluster such as `-Eu`, the last letter may take the value.
        let last = option.chars().last().filter(|_| !option.starts_with("--"));
        let is_cluster =
            || !option.chars().rev().skip(1).any(|c| is_among(with_value, &format!("-{c}")));
        let takes_value = is_among(with_value, option)
            || last.is_some_and(|last| is_among(with_value, &format!("-{last}"))) && is_cluster();
        args = rest.get(usize::from(takes_value)..).unwrap_or_default();
        if option == "--" {
            break;
        }
    }
    args
}

pub(super) fn uses<'a>(program: &str, args: &'a [String]) -> Vec<Use<'a>> {
    let program = paths::program(program).to_lowercase();
    let program = program.as_str();
    let after =
        |option: fn(&str) -> bool| Some(&args[args.iter().position(|it| option(it))? + 1..]);
    if program == "command" && args.first().is_some_and(|it| is_among("-v -V", it)) {
        return Vec::new();
    }
    if let Some(&(_, options, skipped)) = WRAPPERS.iter().find(|it| is_among(it.0, program)) {
        let rest = after_options(args, options);
        let options = &args[..args.len() - rest.len()];
        if let ("env", Some(at)) = (program, options.iter().position(|it| it.starts_with("-S"))) {
            return vec![Use::RunsScript(args[at..].join(" ").split_off("-S".len()))];
        }
        let starts_shell = |it: &String| is_option(it, 's', "shell") || is_option(it, 'i', "login");
        let rest = rest.iter().skip(skipped).skip_while(|it| it.contains('='));
        let words = Vec::from_iter(rest.cloned());
        return match (program, &words[..]) {
            ("flock", [option, script]) if is_among("-c --command", option) => {
                vec![Use::RunsScript(script.clone())]
            }
            ("xargs", _) => vec![Use::RunsOnInput(words)],
            ("sudo" | "doas", []) if options.iter().any(starts_shell) => vec![Use::RunsInput],
            _ => vec![Use::Runs(words)],
        };
    }
    if let Some((_, options)) = WITH_SUBCOMMANDS.iter().find(|it| is_among(it.0, program))
        && let rest = after_options(args, options)
        && rest.len() < args.len()
    {
        return vec![Use::Runs([&[program.to_owned()], rest].concat())];
    }
    match program {
        _ if is_among(SHELLS, program) => {
            let script = after(|it| is_option(it, 'c', "command"))
                .and_then(|rest| after_options(rest, "-o -O").first());
            let rest = after_options(args, "-o -O --rcfile --init-file");
            let options = &args[..args.len() - rest.len()];
            let takes_input = program == "su" || options.iter().any(|it| is_option(it, 's', ""));
            match (script, rest.first()) {
                (Some(script), _) => vec![Use::RunsScript(script.clone())],
                (_, Some(file)) if file != STDIN && !takes_input => vec![Use::Reads(file)],
                _ => vec![Use::RunsInput],
            }
        }
        "." | "source" if args.first().is_some_and(|it| it == STDIN) => vec![Use::RunsInput],
        "echo" => vec![Use::Prints(with_line_breaks(&after_options(args, "").join(" ")))],
        "printf" => vec![Use::Prints(printf(after_options(args, "-v")))],
        "eval" | "watch" => vec![Use::RunsScript(after_options(args, "-n --interval").join(" "))],
        "trap" => Vec::from_iter(after_options(args, "").first().cloned().map(Use::RunsScript)),
        "find" => (args.split(|it| is_among("-exec -execdir -ok -okdir", it)).skip(1))
            .map(|rest| rest.iter().take_while(|it| !is_among("; +", it)).cloned().collect())
            .map(Use::Runs)
            .collect(),
        "git" => git(args),
        "cd" | "pushd" => {
            vec![Use::Enters(operands(args).next().or(args.is_empty().then_some("~")))]
        }
        "popd" => vec![Use::Enters(None)],
        "apply_patch" | "applypatch" => vec![Use::Patches],
        "dd" => {
            let with = |key| args.iter().filter_map(move |it| it.strip_prefix(key));
            with("if=")
                .map(Use::Reads)
                .chain(with("of=").map(|it| Use::Writes(it.into())))
                .collect()
        }
        _ if is_among(FETCHERS, program) => fetch(program, args),
        _ if is_among(SEARCHERS, program) => search(program, args),
        _ => files(program, args),
    }
}

fn with_line_breaks(text: &str) -> String {
    text.replace("\\n", "\n").replace("\\t", "\t")
}

/// The format, once for each set of values.
fn printf(args: &[String]) -> String {
    let Some((format, values)) = args.split_first() else { return String::new() };
    let format = with_line_breaks(&format.replace("%b", "%s"));
    let pieces = Vec::from_iter(format.split("%s"));
    if pieces.len() == 1 || values.is_empty() {
        return pieces.concat();
    }
    let filled = |values: &[String]| {
        let values = values.iter().map(String::as_str).chain(std::iter::repeat(""));
        String::from_iter(pieces.iter().zip(values).flat_map(|(piece, value)| [*piece, value]))
    };
    // A few words can print more than fits in memory. A script of this size is refused.
    let mut printed = String::new();
    for values in values.chunks(pieces.len() - 1) {
        if printed.len() <= limits::GUARD_LINE_BYTES {
            printed.push_str(&filled(values));
        }
    }
    printed
}

fn search<'a>(program: &str, args: &'a [String]) -> Vec<Use<'a>> {
    let is_editor = is_among("sed perl yq", program);
    let gives_pattern = |it: &String| {
        is_option(it, 'f', "file from-file")
            || !is_among("jq yq", program) && is_option(it, 'e', "regexp expression")
    };
    let with_value = match program {
        "jq" | "yq" => "",
        "awk" | "gawk" | "perl" | "sed" => "-e --expression",
        _ => GREP_OPTIONS,
    };
    let is_first = !args.iter().take_while(|it| *it != "--").any(gives_pattern);
    let files = operands_without(args, with_value).skip(usize::from(is_first));
    let is_in_place = |it: &String| {
        !matches!(it.get(..2), Some("-I" | "-M")) && is_option(it, 'i', "in-place inplace")
    };
    let writes = is_editor && args.iter().any(is_in_place);
    let written = |file: &str| writes.then(|| Use::Writes(file.to_owned()));
    files.flat_map(|file| written(file).into_iter().chain([Use::Reads(file)])).collect()
}

fn operands(args: &[String]) -> impl Iterator<Item = &str> {
    operands_without(args, "--exclude")
}

/// The operands, less the values of these options. After `--`, each word is one.
fn operands_without<'a>(args: &'a [String], options: &'a str) -> impl Iterator<Item = &'a str> {
    let (mixed, rest) = args.split_at(args.iter().position(|it| it == "--").unwrap_or(args.len()));
    let before = std::iter::once("").chain(mixed.iter().map(String::as_str));
    // In a cluster such as `-ie`, the last letter takes the value.
    let takes_value = move |before: &str| {
        let last = before.strip_prefix('-').filter(|it| it.chars().all(|c| c.is_ascii_lowercase()));
        is_among(options, before)
            || last.is_some_and(|it| it.ends_with('e') && is_among(options, "-e"))
    };
    let is_operand =
        move |(before, arg): &(&str, &String)| !arg.starts_with('-') && !takes_value(before);
    let mixed = before.zip(mixed).filter(is_operand).map(|(_, arg)| arg);
    mixed.chain(rest.iter().skip(1)).map(String::as_str)
}

fn files<'a>(program: &str, args: &'a [String]) -> Vec<Use<'a>> {
    let mut operands = Vec::from_iter(operands(args));
    let mut uses = Vec::new();
    if is_among(READERS, program) {
        uses.extend(operands.iter().copied().map(Use::Reads));
    }
    if is_among(WRITERS, program) {
        uses.extend(operands.iter().map(|file| Use::Writes((*file).to_owned())));
    }
    if program == "tee" || program == "cat" && operands.iter().all(|it| *it == STDIN) {
        uses.push(Use::PrintsInput);
    }
    if program == "sort" {
        uses.extend(values(args, 'o', "output").into_iter().map(|it| Use::Writes(it.into())));
    }
    if let (true, [folder]) =
        (is_among("cp install ln mv", program), &values(args, 't', "target-directory")[..])
    {
        operands.retain(|it| it != folder);
        operands.push(folder);
    }
    if let Some((to, sources)) = operands.split_last().filter(|_| is_among(COPIERS, program)) {
        uses.push(Use::Writes((*to).to_owned()));
        for source in sources {
            uses.extend([
                Use::Reads(source),
                Use::Writes(format!("{to}/{}", paths::file_name(source))),
            ]);
        }
    }
    uses
}

fn git(args: &[String]) -> Vec<Use<'_>> {
    match args.split_first() {
        Some((verb, args)) if verb == "grep" => search(verb, args),
        Some((verb, args))
            if is_among("blame cat-file diff show", verb)
                || verb == "log" && args.iter().any(|it| is_among("-p -u --patch", it)) =>
        {
            // `HEAD:path` names a file, and `:!path` leaves one out.
            let files = operands(args).filter(|it| !it.starts_with(':'));
            files.map(|it| Use::Reads(it.split_once(':').map_or(it, |(_, path)| path))).collect()
        }
        Some((verb, args))
            if is_among("mv rm", verb) && !args.iter().any(|it| it == "--cached") =>
        {
            files(verb, args)
        }
        Some((verb, args)) if verb == "restore" && !args.iter().any(|it| it == "--staged") => {
            files("touch", args)
        }
        // Before the `--`, a name may be a branch.
        Some((verb, args)) if verb == "checkout" => {
            files("touch", args.split(|it| it == "--").nth(1).unwrap_or_default())
        }
        _ => Vec::new(),
    }
}

fn fetch<'a>(program: &str, args: &'a [String]) -> Vec<Use<'a>> {
    let before = std::iter::once("").chain(args.iter().map(String::as_str));
    let saved = values(args, if program == "wget" { 'O' } else { 'o' }, "output output-document");
    let mut uses = Vec::from_iter(saved.into_iter().map(|file| Use::Writes(file.to_owned())));
    uses.extend(values(args, 'T', "upload-file post-file").into_iter().map(Use::Reads));
    for (before, arg) in before.zip(args) {
        let sent = arg.strip_prefix('@').or_else(|| Some(arg.split_once("=@")?.1));
        let sent = sent.or_else(|| arg.strip_prefix("-d@")).or_else(|| arg.strip_prefix("file://"));
        uses.push(match sent {
            Some(file) => Use::Reads(file),
            None if is_among("-d -e -o -H -T --data --header --output --referer", before) => {
                continue;
            }
            None if arg.starts_with('-') && !arg.starts_with("--url=") => continue,
            None => Use::Fetches(arg.strip_prefix("--url=").unwrap_or(arg)),
        });
    }
    uses
}
