//! A report for people.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::excerpt::{self, Excerpt, MaskedText, PlacedDiagnostic};
use crate::cli::output::{self, Tone, safe};
use crate::model::diagnostic::Severity;
use crate::model::text;
use crate::validate::report::{FileReport, ValidationReport};

pub fn show(report: &ValidationReport, strict: bool) {
    for file in report.files().filter(|file| !file.diagnostics.is_empty()) {
        let source = MaskedText::new(file);
        for placed in excerpt::placed(file) {
            output::verbatim(&render(file, &source, &placed));
        }
    }
    verdict(report, strict);
}

pub fn verdict(report: &ValidationReport, strict: bool) {
    let (errors, warnings) = (report.count(Severity::Error), report.count(Severity::Warning));
    let counts = [(errors, "error"), (warnings, "warning")].into_iter().filter(|(n, _)| *n > 0);
    let counts = text::join(counts.map(|(n, noun)| text::count(n, noun)), " and ");
    let (tone, tag, summary) = match (errors, warnings) {
        (0, 0) => (Tone::Good, "[ok]", "passed".to_owned()),
        (0, _) if !strict => (Tone::Good, "[ok]", format!("passed with {counts}")),
        (0, _) => (Tone::Bad, "[failed]", format!("{counts}, which --strict does not allow")),
        _ => (Tone::Bad, "[failed]", counts),
    };
    output::tagged(tone, tag, format!("{}: {summary}", report.manifest.path.display()));
}

fn render(file: &FileReport, source: &MaskedText, placed: &PlacedDiagnostic) -> String {
    let PlacedDiagnostic { diagnostic, line, column } = placed;
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let path = safe(&file.path.to_string_lossy());
    let title = level.primary_title(safe(&diagnostic.message)).id(diagnostic.code);
    let group = Group::with_title(title);
    let help = diagnostic.fix.iter().map(|fix| Level::HELP.message(safe(fix)));
    let renderer = if output::stdout_has_color() { Renderer::styled() } else { Renderer::plain() };
    if file.text.is_empty() {
        return renderer.render(&[group.element(Origin::path(path)).elements(help)]) + "\n\n";
    }
    let Excerpt { text, spot } = source.excerpt(&diagnostic.span);
    // The renderer counts the column in the excerpt, which is cut and masked.
    let counted = format!("{path}:{line}:{}", text[..spot.start].chars().count() + 1);
    let spot = AnnotationKind::Primary.span(spot).label(safe(&diagnostic.path));
    let snippet = Snippet::source(text).path(&path).line_start(*line).annotation(spot);
    let rendered = renderer.render(&[group.element(snippet).elements(help)]);
    rendered.replacen(&counted, &format!("{path}:{line}:{column}"), 1) + "\n\n"
}
