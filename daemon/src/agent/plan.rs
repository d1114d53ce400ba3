//! The tools that the built-in agent offers its model, and how a reply is read.

use std::sync::LazyLock;

use anteroom_schema::{access::Operation, api::PatchOperation};
use genai::chat::{ChatResponse, Tool, ToolCall};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::mcp::tools;

pub const READING: [Operation; 3] = [Operation::ReadFile, Operation::SearchFiles, Operation::ListFiles];
pub const PATCH: &str = "apply_patch";
pub const REPLY: &str = "reply";

#[derive(Deserialize, ToSchema)]
pub struct Plan {
    /// One line that says what the patch does.
    pub summary: String,
    pub operations: Vec<PatchOperation>,
    /// What to tell the person, in a sentence or two.
    #[serde(alias = "assistantMessage")]
    pub message: Option<String>,
}

#[derive(Deserialize, ToSchema)]
pub struct Reply {
    pub message: String,
}

/// The MCP tools that read, less the job's id, and the two that end a round.
pub fn offered() -> Vec<Tool> {
    let offer = |name: &str, description: &str, schema: Value| {
        Tool::new(name).with_description(description).with_schema(schema)
    };
    let mut offered = Vec::new();
    for tool in tools::all() {
        if READING.contains(&tool.operation) {
            let mut schema = Value::Object(tool.arguments);
            schema["properties"]
                .as_object_mut()
                .into_iter()
                .for_each(|all| all.retain(|name, _| !name.ends_with("Id")));
            schema["required"].as_array_mut().into_iter().for_each(|all| all.retain(|name| name != "jobId"));
            offered.push(offer(&tool.operation.to_string(), tool.description, schema));
        } else if tool.operation == Operation::ApplyPatch {
            offered.push(offer(PATCH, tool.description, tools::schema::<Plan>().into()));
        }
    }
    offered.push(offer(
        REPLY,
        "Answer the person without changing anything.",
        tools::schema::<Reply>().into(),
    ));
    offered
}

/// The calls in a reply, or what is wrong with it.
pub fn calls(reply: &ChatResponse) -> Result<Vec<ToolCall>, String> {
    if reply.stop_reason.as_ref().is_some_and(|reason| reason.is_max_tokens()) {
        return Err(
            "Your reply was cut off at the length limit, so nothing was applied. Send smaller edits.".into(),
        );
    }
    let calls: Vec<_> = reply.tool_calls().into_iter().cloned().collect();
    if !calls.is_empty() {
        return Ok(calls);
    }
    // Servers without tool calling pass a model's JSON on as text, often in a code fence.
    let text = reply.texts().concat();
    let written = text.find('{').and_then(|start| {
        serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>().next()?.ok()
    });
    let (fn_name, fn_arguments) = match &written {
        Some(plan) if plan["operations"].is_array() => (PATCH.into(), plan.clone()),
        Some(call)
            if call["arguments"].is_object()
                && let Some(name) = call["name"].as_str() =>
        {
            (name.into(), call["arguments"].clone())
        }
        _ => {
            let example = json!({"summary": "…", "operations": [{"op": "update_file", "path": "…", "edits": [{"find": "…", "replace": "…"}]}]});
            return Err(format!(
                "Your reply was prose or malformed JSON, not a tool call, so nothing was applied. \
                 Call `{PATCH}` with {example}, or call `{REPLY}` to answer without a change."
            ));
        }
    };
    Ok(vec![ToolCall { call_id: "written".into(), fn_name, fn_arguments, thought_signatures: None }])
}

/// A comment in `new` that stands for code of `old` which `new` leaves out.
pub fn elision(old: &str, new: &str) -> Option<String> {
    static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?ix) (?: ^ | \s | \{ ) (?: // | /\* | \# | <!-- | -- ) \W* (?:
                (?: \.\.\. | … ) \W* (?: $ | .* \b (?: rest | existing | remaining | other | previous | same | unchanged ) \b )
              | (?: keep \s | the \s )* (?: rest | remainder | remaining | existing | everything \s else | other | previous )
                \b .* (?: \b (?: unchanged | same | omitted | as \s before | as \s is | here | code | file ) \W* $ | \.\.\. | … )
              | (?: unchanged | same \s as \s before | no \s changes? ) \W* $
            )",
        )
        .expect("a valid pattern")
    });
    let kept: std::collections::HashSet<_> = new.lines().map(str::trim).collect();
    let loses_code = old.lines().any(|line| !kept.contains(line.trim()) && !line.trim().is_empty());
    let mut added = new.lines().map(str::trim).filter(|line| STAND_IN.is_match(line) && !old.contains(line));
    added.next().filter(|_| loses_code).map(|line| format!("{line:.200}"))
}

#[cfg(test)]
mod tests {
    use super::elision;

    #[test]
    fn a_comment_that_stands_for_code_is_caught() {
        for line in [
            "// ... rest unchanged",
            "// ...",
            "// rest of the file unchanged",
            "  {/* ... existing code ... */}",
            "/* The rest of the component remains the same */",
            "# Keep existing code",
            "<!-- … other sections … -->",
            "foo(); // existing imports here",
            "// (unchanged)",
        ] {
            assert!(elision("a\nb\n", &format!("a\n{line}\n")).is_some(), "{line}");
        }
    }

    #[test]
    fn ordinary_code_and_comments_pass() {
        for line in [
            "const { a, ...rest } = b;",
            "// The rest are sorted by name.",
            "// Loading...",
            "x = 'https://a/...'",
            "# Other",
        ] {
            assert_eq!(elision("a\nb\n", &format!("a\n{line}\n")), None, "{line}");
        }
        assert_eq!(elision("// ...\na\n", "// ...\nb\n"), None);
        assert_eq!(elision("a\n", "a\n// ...\n"), None);
    }
}
