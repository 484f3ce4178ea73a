//! Asks for a setting in the way that suits its type.

use std::path::Path;

use anyhow::Result;

use super::line::{self, Question};
use crate::cli::output::{self, Tone};
use crate::mcp::input::{Binding, Input, Setting, ValueType};
use crate::model::names::{QualifiedId, Site};
use crate::resolve::answers;
use crate::sys::machine::Machine;

const LEAVE_OUT: &str = "left out";

pub struct Asking<'a> {
    pub machine: &'a Machine,
    pub site: &'a Site,
    pub input: &'a Input,
    pub setting: &'a Setting,
}

impl Asking<'_> {
    /// `None` leaves the setting to its default.
    pub fn ask(&self, entry: &QualifiedId) -> Result<Option<Binding>> {
        super::introduce(entry, "setting", self.input);
        loop {
            let values = match self.setting.value_type {
                ValueType::Boolean => self.switch()?,
                _ if !self.setting.choices.is_empty() => self.among_choices()?,
                _ => self.typed()?,
            };
            match values.map_or_else(|| self.unanswered(), |values| self.bind(&values).map(Some)) {
                Ok(binding) => return Ok(binding),
                Err(why) => output::aside(Tone::Bad, "[error]", why),
            }
        }
    }

    fn bind(&self, values: &[String]) -> Result<Binding, String> {
        answers::values_binding(self.input, self.setting, values, self.machine, self.site)
    }

    fn unanswered(&self) -> Result<Option<Binding>, String> {
        answers::unattended(self.input, self.machine).map_err(|_| "this setting is required".into())
    }

    fn defaults(&self) -> Vec<String> {
        self.setting.default.iter().flatten().map(ToString::to_string).collect()
    }

    fn switch(&self) -> Result<Option<Vec<String>>> {
        let usual = self.defaults().first().and_then(|default| default.parse().ok());
        Ok(super::yes_or_no(&self.input.name, usual)?.map(|answer| vec![answer.to_string()]))
    }

    fn among_choices(&self) -> Result<Option<Vec<String>>> {
        let (choices, defaults) = (&self.setting.choices, self.defaults());
        let about = |choice: &String| if defaults.contains(choice) { "the default" } else { "" };
        let mut options: Vec<_> = choices.iter().map(|it| (it.clone(), about(it))).collect();
        let mut values = if self.setting.multiple {
            super::select_many(&self.input.name, &options, &defaults)?
        } else {
            let start = choices.iter().position(|choice| defaults.contains(choice));
            if start.is_none() && !self.input.required {
                options.push((LEAVE_OUT.to_owned(), ""));
            }
            vec![super::select(&self.input.name, &options, start.unwrap_or_default())?]
        };
        values.retain(|value| choices.contains(value));
        Ok(Some(values).filter(|values| *values != defaults))
    }

    fn typed(&self) -> Result<Option<Vec<String>>> {
        let mut values = Vec::new();
        while let Some(value) = self.one_typed(values.is_empty())? {
            values.push(value);
            if !self.setting.multiple {
                break;
            }
        }
        Ok(Some(values).filter(|values| !values.is_empty()))
    }

    fn one_typed(&self, is_first: bool) -> Result<Option<String>> {
        let default = match self.defaults().join(", ") {
            _ if !is_first => "no more".to_owned(),
            none if none.is_empty() && !self.input.required => LEAVE_OUT.to_owned(),
            default => default,
        };
        let value_type = self.setting.value_type;
        let several = if self.setting.multiple { " · one a line; an empty line ends" } else { "" };
        let question = Question {
            keys: &format!("{}{several}", self.expectation()),
            remark: &|typed| {
                let is_absent =
                    value_type.is_path() && !self.machine.absolute(Path::new(typed)).exists();
                is_absent.then(|| (Tone::Caution, "does not exist yet".to_owned()))
            },
            complete: &|typed| match value_type.is_path() {
                true => line::paths(self.machine, typed, value_type == ValueType::File),
                false => Vec::new(),
            },
            ..Question::new(&self.input.name, &default)
        };
        question.ask(|typed| match typed {
            "" if is_first => self.unanswered().map(|_| None),
            "" => Ok(None),
            _ => self.bind(&[typed.to_owned()]).map(|_| Some(typed.to_owned())),
        })
    }

    fn expectation(&self) -> String {
        match (self.setting.value_type, self.setting.min, self.setting.max) {
            (ValueType::Number, Some(min), Some(max)) => format!("a number from {min} to {max}"),
            (ValueType::Number, Some(min), None) => format!("a number, at least {min}"),
            (ValueType::Number, None, Some(max)) => format!("a number, at most {max}"),
            (ValueType::Number, None, None) => "a number".to_owned(),
            (ValueType::File, ..) => "a file · Tab completes".to_owned(),
            (ValueType::Directory, ..) => "a folder · Tab completes".to_owned(),
            (ValueType::String | ValueType::Boolean, ..) => "text, stored as it is".to_owned(),
        }
    }
}
