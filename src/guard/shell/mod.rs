//! What a shell line runs, reads, writes and fetches, as far as its text tells.

mod run;
mod words;

use std::mem;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;
use indexmap::IndexSet;
use shuck_ast::{
    BinaryOp, Command, CompoundCommand, DeclOperand, HeredocBodyPart, Redirect, RedirectKind,
    RedirectTarget, Span, Stmt, StmtSeq, StmtTerminator,
};
use shuck_parser::parser::Parser;

use super::{Activity, BaseFolders, Reach};
use crate::model::limits;

/// Scripts in scripts, and wrappers around wrappers.
const DEPTH: usize = 16;
/// The words of one brace expansion, and the folders that a line may be in.
const VALUES: usize = 256;

pub(super) fn steps(line: &str, place: &BaseFolders) -> Result<Vec<Activity>> {
    let known = [("HOME", "~"), ("PWD", ".")];
    let mut walk = ScriptWalk {
        place,
        folders: [place.cwd.clone()].into(),
        former_folders: IndexSet::new(),
        input: Vec::new(),
        printed: Vec::new(),
        variables: known
            .map(|(name, value)| (name.to_owned(), vec![value.to_owned()]))
            .into_iter()
            .collect(),
        steps: Vec::new(),
        reach: Reach::Plain,
        is_plain: !["|&", "\\\n", "unset "].iter().any(|mark| line.contains(mark)),
        depth: 0,
    };
    walk.script(line, Reach::Plain)?;
    // A client that knows only plain lines gives up on the whole of any other.
    for step in walk.steps.iter_mut().filter(|_| !walk.is_plain) {
        if let Activity::Run(spellings) = step {
            spellings.iter_mut().for_each(|(_, reach)| *reach = Reach::Compound.max(*reach));
        }
    }
    Ok(walk.steps)
}

struct ScriptWalk<'a> {
    place: &'a BaseFolders,
    /// Where it may be by now: a `cd` to a folder that is not there yet may fail.
    folders: IndexSet<PathBuf>,
    /// Where it was before the last `cd`.
    former_folders: IndexSet<PathBuf>,
    /// The texts that are known to wait on standard input.
    input: Vec<String>,
    /// The texts that are known to have gone to standard output.
    printed: Vec<String>,
    /// What the line itself has assigned; a loop's variable has each of its values.
    variables: HashMap<String, Vec<String>>,
    steps: Vec<Activity>,
    /// What it takes to see the part in hand.
    reach: Reach,
    is_plain: bool,
    depth: usize,
}

fn slice(source: &str, span: Span) -> &str {
    source.get(span.start.offset()..span.end.offset()).unwrap_or_default()
}

/// The operands of a chain of these operators, each with the one before it. A chain is as deep as
/// it is long, so this does not recurse.
fn chain(statement: &Stmt, operators: [BinaryOp; 2]) -> Vec<(Option<BinaryOp>, &Stmt)> {
    let (mut pending, mut operands) = (vec![(None, statement)], Vec::new());
    while let Some((before, statement)) = pending.pop() {
        match &statement.command {
            Command::Binary(pair) if operators.contains(&pair.op) => {
                pending.extend([(Some(pair.op), &*pair.right), (before, &*pair.left)]);
            }
            _ => operands.push((before, statement)),
        }
    }
    operands
}

/// A command's name and arguments, as they are written.
fn written_words<'s>(statement: &Stmt, source: &'s str) -> Option<&'s str> {
    let Command::Simple(command) = &statement.command else { return None };
    let end = command.args.last().unwrap_or(&command.name).span;
    Some(slice(source, command.name.span.merge(end)))
}

impl ScriptWalk<'_> {
    /// Walks something that may not run, or not in this shell, and its `cd` with it.
    fn perhaps(&mut self, walk: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let before = self.folders.clone();
        walk(self)?;
        self.folders.extend(before);
        Ok(())
    }

    /// Walks something that has a working folder of its own.
    fn nested(&mut self, reach: Reach, walk: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        ensure!(self.depth < DEPTH, "commands are nested too deeply");
        let outer = (self.folders.clone(), self.reach, self.depth);
        (self.reach, self.depth) = (self.reach.max(reach), self.depth + 1);
        walk(self)?;
        (self.folders, self.reach, self.depth) = outer;
        Ok(())
    }

    fn script(&mut self, source: &str, reach: Reach) -> Result<()> {
        ensure!(source.len() <= limits::GUARD_LINE_BYTES, "the command is too long");
        let parsed = Parser::new(source).parse();
        ensure!(parsed.is_ok(), "the command cannot be parsed: {}", parsed.strict_error());
        self.nested(reach, |walk| walk.all(&parsed.file.body, source))
    }

    fn all(&mut self, list: &StmtSeq, source: &str) -> Result<()> {
        self.is_plain &= list.leading_comments.is_empty() && list.trailing_comments.is_empty();
        list.iter().try_for_each(|statement| self.statement(statement, source))
    }

    fn statement(&mut self, statement: &Stmt, source: &str) -> Result<()> {
        ensure!(self.steps.len() < limits::GUARD_STEPS, "the command does too much to check");
        self.steps.push(Activity::Statement(slice(source, statement.span).to_owned()));
        let inherited = self.input.len();
        statement.redirects.iter().try_for_each(|it| self.redirect(it, source))?;
        let is_background = matches!(statement.terminator, Some(StmtTerminator::Background(_)));
        self.is_plain &= statement.redirects.is_empty()
            && !statement.negated
            && statement.leading_comments.is_empty()
            && statement.inline_comment.is_none()
            && !is_background
            && matches!(statement.command, Command::Simple(_) | Command::Binary(_));
        if is_background {
            self.perhaps(|walk| walk.command(statement, source))?;
        } else {
            self.command(statement, source)?;
        }
        self.input.truncate(inherited);
        Ok(())
    }

    fn command(&mut self, statement: &Stmt, source: &str) -> Result<()> {
        match &statement.command {
            Command::Binary(pair) if matches!(pair.op, BinaryOp::And | BinaryOp::Or) => {
                self.list(statement, source)
            }
            Command::Binary(_) => self.pipeline(statement, source),
            Command::Simple(command) => {
                let mut words = Vec::new();
                for word in [&command.name].into_iter().chain(&command.args) {
                    words.extend(self.word(word, source)?);
                }
                command.assignments.iter().try_for_each(|it| self.assign(it, source))?;
                let reach =
                    if command.assignments.is_empty() { Reach::Plain } else { Reach::Wrapped };
                self.run(&words, written_words(statement, source), reach)
            }
            Command::Decl(command) => {
                let as_written = slice(source, command.span).trim().to_owned();
                self.steps.push(Activity::Run(vec![(as_written, self.reach.max(Reach::Wrapped))]));
                self.embedded(slice(source, command.span))?;
                for operand in &command.operands {
                    if let DeclOperand::Assignment(assignment) = operand {
                        self.assign(assignment, source)?;
                    }
                }
                Ok(())
            }
            Command::Compound(compound) => self.compound(compound, statement.span, source),
            Command::Function(it) => self.perhaps(|walk| walk.statement(&it.body, source)),
            Command::AnonymousFunction(it) => self.statement(&it.body, source),
            Command::Builtin(_) => self.embedded(slice(source, statement.span)),
        }
    }

    /// `a && b || c`, which may stop after any of its commands.
    fn list(&mut self, list: &Stmt, source: &str) -> Result<()> {
        let mut stops = IndexSet::new();
        for (before, statement) in chain(list, [BinaryOp::And, BinaryOp::Or]) {
            if before == Some(BinaryOp::Or) {
                self.folders.clone_from(&stops);
                self.perhaps(|walk| walk.statement(statement, source))?;
            } else {
                self.statement(statement, source)?;
            }
            stops.extend(self.folders.iter().cloned());
        }
        self.folders = stops;
        Ok(())
    }

    fn pipeline(&mut self, pipeline: &Stmt, source: &str) -> Result<()> {
        let earlier = mem::take(&mut self.printed);
        let (mut unread, mut written, mut unwrapped) = (None, Vec::new(), Vec::new());
        for (before, stage) in chain(pipeline, [BinaryOp::Pipe, BinaryOp::PipeAll]) {
            if before.is_some() {
                let left = mem::replace(&mut self.input, mem::take(&mut self.printed));
                unread.get_or_insert(left);
            }
            let first = self.steps.len();
            self.perhaps(|walk| walk.statement(stage, source))?;
            let innermost = self.steps[first..].iter().rev().find_map(|step| match step {
                Activity::Run(spellings) => Some(spellings.last()?.0.clone()),
                _ => None,
            });
            written.push(written_words(stage, source).unwrap_or_default().to_owned());
            unwrapped.push(innermost.unwrap_or_default());
        }
        self.steps.extend([written, unwrapped].map(Activity::Pipeline));
        self.input = unread.unwrap_or_default();
        let last = mem::replace(&mut self.printed, earlier);
        self.printed.extend(last);
        Ok(())
    }

    fn compound(&mut self, compound: &CompoundCommand, span: Span, source: &str) -> Result<()> {
        let mut lists = Vec::new();
        match compound {
            CompoundCommand::Subshell(list) => {
                return self.nested(Reach::Compound, |walk| walk.all(list, source));
            }
            CompoundCommand::BraceGroup(list) => lists.push(list),
            CompoundCommand::If(it) => {
                lists.extend([&it.condition, &it.then_branch]);
                lists.extend(it.elif_branches.iter().flat_map(|(test, then)| [test, then]));
                lists.extend(&it.else_branch);
            }
            CompoundCommand::While(it) => lists.extend([&it.condition, &it.body]),
            CompoundCommand::Until(it) => lists.extend([&it.condition, &it.body]),
            CompoundCommand::For(it) => {
                let mut values = Vec::new();
                for word in it.words.iter().flatten() {
                    values.extend(self.word(word, source)?);
                }
                for name in it.targets.iter().filter_map(|target| target.name.as_ref()) {
                    self.variables.insert(name.to_string(), values.clone());
                }
                lists.push(&it.body);
            }
            CompoundCommand::Time(it) => {
                let walk = |walk: &mut Self| {
                    it.command.iter().try_for_each(|it| walk.statement(it, source))
                };
                return self.nested(Reach::Wrapped, walk);
            }
            CompoundCommand::Coproc(it) => {
                return self.nested(Reach::Hidden, |walk| walk.statement(&it.body, source));
            }
            CompoundCommand::Case(it) => {
                self.word(&it.word, source)?;
                for case in &it.cases {
                    case.patterns
                        .iter()
                        .try_for_each(|it| self.embedded(slice(source, it.span)))?;
                    lists.push(&case.body);
                }
            }
            CompoundCommand::Select(it) => {
                it.words.iter().try_for_each(|word| self.word(word, source).map(drop))?;
                lists.push(&it.body);
            }
            CompoundCommand::ArithmeticFor(it) => {
                let header = Span::from_positions(span.start, it.body.span.start);
                self.embedded(slice(source, header))?;
                lists.push(&it.body);
            }
            CompoundCommand::Arithmetic(_) | CompoundCommand::Conditional(_) => {
                self.embedded(slice(source, span))?;
            }
            CompoundCommand::Repeat(_)
            | CompoundCommand::Foreach(_)
            | CompoundCommand::Always(_) => {
                bail!("the command is in zsh's own syntax");
            }
        }
        lists.into_iter().try_for_each(|list| self.perhaps(|walk| walk.all(list, source)))
    }

    fn redirect(&mut self, redirect: &Redirect, source: &str) -> Result<()> {
        let target = match &redirect.target {
            RedirectTarget::Word(word) => self.word(word, source)?,
            RedirectTarget::Heredoc(document) => {
                for part in &document.body.parts {
                    match &part.kind {
                        HeredocBodyPart::Literal(_) | HeredocBodyPart::Variable(_) => {}
                        HeredocBodyPart::CommandSubstitution { .. } => {
                            self.substitution(slice(source, part.span), Reach::Wrapped)?;
                        }
                        _ => self.embedded(slice(source, part.span))?,
                    }
                }
                self.input.push(document.body.render(source));
                return Ok(());
            }
        };
        if redirect.kind == RedirectKind::HereString {
            self.input.push(target.join(" "));
            return Ok(());
        }
        for file in &target {
            match redirect.kind {
                RedirectKind::DupOutput | RedirectKind::DupInput
                    if file.parse::<u32>().is_ok() || file == "-" => {}
                RedirectKind::Input | RedirectKind::DupInput => {
                    self.file(file, Activity::Read, Reach::Wrapped)?
                }
                _ => self.file(file, Activity::Write, Reach::Wrapped)?,
            }
        }
        Ok(())
    }
}
