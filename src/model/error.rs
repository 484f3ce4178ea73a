//! Errors that carry their exit code and the user's next step.

/// Why a run failed. Any error that is not a [`Failure`] counts as [`FailureKind::Environment`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The machine or a source failed.
    Environment,
    /// The request must change.
    Request,
    /// A policy is against it.
    Forbidden,
    Interrupted,
}

impl FailureKind {
    /// Whether it ends even a run that goes on past a failed entry or source.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Forbidden | Self::Interrupted)
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Environment => 1,
            Self::Request | Self::Forbidden => 2,
            Self::Interrupted => 130,
        }
    }
}

/// An error worded for the user: a one-line cause, lines of detail, and what to do next.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub details: Vec<String>,
    pub hint: Option<String>,
}

impl Failure {
    fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), details: Vec::new(), hint: None }
    }

    pub fn environment(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Environment, message)
    }

    pub fn request(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Request, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Forbidden, message)
    }

    pub fn is_forbidden(error: &anyhow::Error) -> bool {
        error.downcast_ref::<Self>().is_some_and(|failure| failure.kind == FailureKind::Forbidden)
    }

    pub fn interrupted() -> Self {
        Self::new(FailureKind::Interrupted, "interrupted")
    }

    #[must_use]
    pub fn details(mut self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.details.extend(lines.into_iter().map(Into::into));
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Flattens any error, with its chain of causes, into what the user is shown.
    pub fn describe(error: &anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast_ref::<Self>() {
            Some(failure) => Self { message, ..failure.clone() },
            None => Self::environment(message),
        }
    }
}

/// Why an entry, or a part of one, cannot go to an assistant. The plan lists it and goes on.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Skip(pub String);

pub fn skip<T>(reason: impl Into<String>) -> anyhow::Result<T> {
    Err(Skip(reason.into()).into())
}

/// Sets a skip apart from the errors that end the run.
pub fn or_skip<T>(result: anyhow::Result<T>) -> anyhow::Result<Result<T, Skip>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) => error.downcast().map(Err),
    }
}
