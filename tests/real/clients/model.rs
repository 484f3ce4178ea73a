//! A language model on the loopback interface. It shows what an assistant puts in its prompt, and
//! what becomes of a tool call.

use serde_json::{Value, json};

use crate::support::http_server::{HttpServer, Request, Responder};
use crate::support::sandbox::Run;

pub struct ToolCall {
    pub name: String,
    pub input: Value,
}

impl ToolCall {
    pub fn new(name: &str, input: Value) -> Self {
        Self { name: name.to_owned(), input }
    }

    pub fn shell(name: &str, command: &str) -> Self {
        Self::new(name, json!({"command": command, "description": "Run a command"}))
    }
}

/// One run of an assistant against the model.
pub struct Conversation {
    pub run: Run,
    /// The bodies of the requests, oldest first.
    pub requests: Vec<Value>,
}

#[derive(Debug)]
pub struct ToolResult {
    pub is_error: bool,
    pub text: String,
}

impl Conversation {
    /// Hands `assistant` the model's URL. The model asks for `call` once, and otherwise says "ok".
    pub fn hold(call: Option<ToolCall>, assistant: impl FnOnce(&str) -> Run) -> Self {
        let server = HttpServer::start(move |request, to| answer(request, to, call.as_ref()));
        let run = assistant(&server.url(""));
        let bodies = server.requests().into_iter().map(|request| request.json());
        let requests: Vec<_> = bodies.filter(Value::is_object).collect();
        assert!(!requests.is_empty(), "the model was never called:\n{}", run.output());
        Self { run, requests }
    }

    /// How often `marker` occurs in the request that has it most: 1 if it was loaded once.
    pub fn mentions(&self, marker: &str) -> usize {
        self.requests.iter().map(|request| mentions(request, marker)).max().unwrap()
    }

    /// What the assistant told the model about the tool call.
    #[track_caller]
    pub fn tool_result(&self) -> ToolResult {
        let block = self.requests.iter().find_map(tool_result);
        let block = block.unwrap_or_else(|| panic!("no tool result:\n{}", self.run.output()));
        let text = match &block["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            text => text.as_str().unwrap_or_default().to_owned(),
        };
        ToolResult { is_error: block["is_error"] == true, text }
    }
}

fn mentions(value: &Value, marker: &str) -> usize {
    match value {
        Value::String(text) => text.matches(marker).count(),
        Value::Array(items) => items.iter().map(|item| mentions(item, marker)).sum(),
        Value::Object(fields) => fields.values().map(|field| mentions(field, marker)).sum(),
        _ => 0,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn tool_result(request: &Value) -> Option<&Value> {
    let mut blocks = items(&request["messages"]).flat_map(|message| items(&message["content"]));
    blocks.find(|block| block["type"] == "tool_result")
}

fn answer(request: &Request, responder: Responder, call: Option<&ToolCall>) {
    let body = request.json();
    if request.path() == "/v1/messages" {
        // Side requests, such as the one for a title, offer no tools.
        let is_due = items(&body["tools"]).next().is_some() && tool_result(&body).is_none();
        answer_as_anthropic(responder, &body["model"], call.filter(|_| is_due));
    } else if request.path().ends_with(":streamGenerateContent") {
        let content = json!({"role": "model", "parts": [{"text": "ok"}]});
        let reply = json!({"candidates": [{"content": content, "finishReason": "STOP"}]});
        responder.events(&[]).write(&format!("data: {reply}\n\n"));
    } else {
        // No client retries this status, so the run ends with its prompt on record.
        responder.json(400, &json!({"error": {"message": "the test model stops here"}}));
    }
}

fn answer_as_anthropic(responder: Responder, model: &Value, call: Option<&ToolCall>) {
    let (block, delta, stop_reason) = match call {
        Some(call) => (
            json!({"type": "tool_use", "id": "toolu_1", "name": call.name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": call.input.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "ok"}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({
        "id": format!("msg_{stop_reason}"), "type": "message", "role": "assistant",
        "model": model, "content": [], "usage": usage,
    });
    let mut stream = responder.events(&[]);
    for event in [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ] {
        stream.event(event["type"].as_str().unwrap(), &event);
    }
}
