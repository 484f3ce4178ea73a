//! A problem at a place in a file.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// A stable kebab-case name; `docs/validation.md` lists them all.
    pub code: &'static str,
    /// Where in the document, such as `mcpServers.remote.url`.
    pub path: String,
    /// What is wrong and what it leads to, never repeating a value that may be a secret.
    pub message: String,
    pub fix: Option<String>,
    /// Byte offsets in the file's text, a BOM included.
    pub span: Range<usize>,
}

impl Diagnostic {
    pub fn error(
        code: &'static str,
        path: impl Into<String>,
        span: Range<usize>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Error,
            code,
            path: path.into(),
            message: message.into(),
            fix: None,
            span,
        }
    }

    pub fn warning(
        code: &'static str,
        path: impl Into<String>,
        span: Range<usize>,
        message: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, path, span, message) }
    }

    #[must_use]
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
