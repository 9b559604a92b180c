//! Tool calls. One call can be recorded three times: as the model made it, as an event, and as the model's result.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::output::Output;
use super::record::{Content, Field, fields};
use super::script;
use crate::paths;
use crate::read::patch::patched_files;
use crate::session::{Detail, ToolCall};

pub const SHELL: &str = "exec_command";
const PATCH: &str = "apply_patch";
/// How many calls back a result or a late event is looked for.
const LOOK_BACK: usize = 512;

fields! {
    /// A `response_item` that is a call or a result.
    pub struct ModelCall { id, call_id, name, arguments, input, action, output }
}

fields! {
    /// The `item` of an `item_completed` event, or a legacy event.
    pub struct Item {
        r#type, id, call_id, content: Content<'a>, text, message, command, cwd, parsed_cmd, source, status, success, exit_code,
        aggregated_output, stdout, stderr, changes, path,
    }
}

pub fn is_shell(tool: &str) -> bool {
    matches!(tool, SHELL | "shell" | "shell_command" | "container.exec" | "local_shell_call")
}

struct Tracked {
    /// The model's id. The calls of one script share it.
    id: String,
    call: ToolCall,
    /// An event told how it went, which the model's result would only repeat.
    reported: bool,
    /// Its script has not ended. The events of a script's calls have ids of their own.
    in_script: bool,
}

/// The calls of one rollout, in order.
pub struct Calls {
    detail: Detail,
    tracked: Vec<Tracked>,
}

impl Calls {
    pub fn new(detail: Detail) -> Self {
        Self { detail, tracked: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.tracked.len()
    }

    pub fn finish(self) -> impl Iterator<Item = ToolCall> {
        self.tracked.into_iter().map(|tracked| tracked.call)
    }

    pub fn add(&mut self, id: &str, call: ToolCall) {
        self.tracked.push(Tracked { id: id.to_owned(), call, reported: false, in_script: false });
    }

    /// A call that is built into the model, such as `local_shell_call`, has no name but its kind.
    pub fn requested(&mut self, kind: &str, request: &ModelCall<'_>) {
        let id = request.call_id.or(request.id).text();
        let name = request.name.string().unwrap_or_else(|| kind.to_owned());
        let free_text = request.input.text();
        if name == "exec" && request.input.is_set() {
            return self.scripted(&id, &free_text);
        }
        let encoded = request.arguments.text();
        let arguments = serde_json::from_str(&encoded).unwrap_or(request.arguments.or(request.action));
        let input = self.detail.tool_text(|| readable(&arguments.or(request.input).strings()));
        self.add(&id, ToolCall { input, ..described(name, arguments, &free_text) });
    }

    fn scripted(&mut self, id: &str, source: &str) {
        let mut invocations = script::invocations(source);
        if invocations.is_empty() {
            invocations.push(script::Invocation { tool: "exec", command: None });
        }
        let mut input = self.detail.tool_text(|| source.to_owned());
        for script::Invocation { tool, command } in invocations {
            let call =
                ToolCall { name: tool.to_owned(), command, input: std::mem::take(&mut input), ..ToolCall::default() };
            self.tracked.push(Tracked { id: id.to_owned(), call, reported: false, in_script: true });
        }
    }

    /// Ends the calls with this id, and says whether events have already told all about them.
    pub fn close(&mut self, id: &str) -> bool {
        let calls = self.with_id(id);
        calls.iter_mut().for_each(|tracked| tracked.in_script = false);
        !calls.is_empty() && calls.iter().all(|tracked| tracked.reported)
    }

    pub fn answered(&mut self, result: &ModelCall<'_>) {
        let id = result.call_id.or(result.id).text();
        if self.close(&id) {
            return;
        }
        if self.with_id(&id).is_empty() {
            self.add(&id, ToolCall::default());
        }
        let Output { text, failed } = Output::of(result.output);
        let mut output = self.detail.tool_text(|| text);
        for Tracked { call, .. } in self.with_id(&id).iter_mut().filter(|tracked| !tracked.reported) {
            call.output += &std::mem::take(&mut output);
            call.failed |= failed;
        }
    }

    pub fn ran(&mut self, event: &Item<'_>) {
        fields!(struct Parsed { r#type, path });
        let cwd = local_path(event.cwd);
        let parsed = event.parsed_cmd.items().filter_map(Field::get::<Parsed<'_>>);
        let read = parsed.filter(|part| &*part.r#type.text() == "read").filter_map(|part| local_path(part.path));
        let files = read.map(|file| paths::recorded(cwd.as_deref(), &file)).collect();
        // Typing into a running command, or polling it, is reported as that command again.
        let command = command_line(event.command).filter(|_| &*event.source.text() != "unified_exec_interaction");
        self.reported(event, SHELL, ToolCall { command, files, ..ToolCall::default() });
    }

    pub fn patched(&mut self, event: &Item<'_>) {
        fields!(struct Change { move_path, content, unified_diff });
        let changes: BTreeMap<PathBuf, Change<'_>> = event.changes.get().unwrap_or_default();
        let input = self.detail.tool_text(|| {
            changes.values().filter_map(|change| change.content.or(change.unified_diff).string()).collect()
        });
        let moved = changes.values().filter_map(|change| local_path(change.move_path));
        let files = changes.keys().cloned().chain(moved).collect();
        self.reported(event, PATCH, ToolCall { files, input, ..ToolCall::default() });
    }

    pub fn viewed(&mut self, event: &Item<'_>) {
        self.reported(
            event,
            "view_image",
            ToolCall { files: Vec::from_iter(local_path(event.path)), ..ToolCall::default() },
        );
    }

    fn reported(&mut self, event: &Item<'_>, tool: &str, told: ToolCall) {
        let id = event.call_id.or(event.id).text();
        let index = self.subject_of(&id, tool, told.command.as_deref()).unwrap_or_else(|| {
            self.add(&id, ToolCall { name: tool.to_owned(), ..ToolCall::default() });
            self.len() - 1
        });
        let Tracked { call, reported, .. } = &mut self.tracked[index];
        *reported = true;
        call.failed = matches!(&*event.status.text(), "failed" | "declined")
            || event.success.get() == Some(false)
            || event.exit_code.number().is_some_and(|code| code != 0);
        call.output = self.detail.tool_text(|| {
            event.aggregated_output.string().unwrap_or_else(|| [&*event.stdout.text(), &event.stderr.text()].concat())
        });
        call.command = told.command.or(call.command.take());
        if !told.files.is_empty() {
            call.files = told.files;
        }
        if !told.input.is_empty() && !call.input.starts_with("*** ") {
            call.input = told.input;
        }
    }

    /// The call that an event is about. A slow command's event comes long after its script has ended.
    fn subject_of(&self, id: &str, tool: &str, command: Option<&str>) -> Option<usize> {
        let recent = || self.tracked.iter().enumerate().rev().take(LOOK_BACK);
        let waiting = || recent().filter(|(_, tracked)| !tracked.reported);
        let running = || recent().take_while(|(_, tracked)| tracked.in_script).filter(|(_, tracked)| !tracked.reported);
        let is_same_command = |tracked: &Tracked| command.is_some() && tracked.call.command.as_deref() == command;
        let is_same_tool = |tracked: &Tracked| tracked.call.name == tool && tracked.call.command.is_none();
        let found = (running().filter(|(_, tracked)| is_same_command(tracked)).last())
            .or_else(|| recent().find(|(_, tracked)| !id.is_empty() && tracked.id == id))
            .or_else(|| waiting().find(|(_, tracked)| is_same_command(tracked) && !tracked.call.failed))
            .or_else(|| running().filter(|(_, tracked)| is_same_tool(tracked)).last());
        found.map(|(index, _)| index)
    }

    fn with_id(&mut self, id: &str) -> &mut [Tracked] {
        let from = self.len().saturating_sub(LOOK_BACK);
        let recent = &mut self.tracked[from..];
        let end = recent.iter().rposition(|tracked| tracked.id == id).map_or(0, |last| last + 1);
        let start = recent[..end].iter().rposition(|tracked| tracked.id != id).map_or(0, |other| other + 1);
        &mut recent[start..end]
    }
}

/// The command and the files of a call that the model made directly.
fn described(name: String, arguments: Field<'_>, free_text: &str) -> ToolCall {
    fields!(struct Arguments { cmd, command, workdir, input, path, file_path, paths });
    let arguments: Arguments<'_> = arguments.object();
    let argv = arguments.cmd.or(arguments.command);
    let mut command = None;
    let mut files: Vec<_> = arguments.paths.items().filter_map(local_path).collect();
    match name.as_str() {
        PATCH => files.extend(patched_files(free_text).chain(patched_files(&arguments.input.text()))),
        "view_image" | "read_file" => files.extend(local_path(arguments.path.or(arguments.file_path))),
        tool if is_shell(tool) => match argv.texts().as_slice() {
            [program, patch] if &**program == PATCH => files.extend(patched_files(patch)),
            _ => {
                command = command_line(argv);
                files.extend(command.iter().filter(|line| line.contains(PATCH)).flat_map(|line| patched_files(line)));
            }
        },
        _ => {}
    }
    let workdir = local_path(arguments.workdir);
    let files = files.iter().map(|file| paths::recorded(workdir.as_deref(), file)).collect();
    ToolCall { name, command, files, ..ToolCall::default() }
}

/// A command is a string or an argv. Where that only hands a script to a shell, the script is the command.
fn command_line(command: Field<'_>) -> Option<String> {
    let is_shell_program = |program: &str| {
        let name = program.rsplit(['/', '\\']).next().unwrap_or(program).trim_end_matches(".exe");
        matches!(name, "bash" | "zsh" | "sh" | "dash" | "fish" | "pwsh" | "powershell" | "cmd")
    };
    match command.texts().as_slice() {
        [] => None,
        [line] => Some(line.to_string()),
        [shell, .., flag, script] if is_shell_program(shell) && matches!(&**flag, "-lc" | "-c" | "-Command" | "/c") => {
            Some(script.to_string())
        }
        argv => shlex::Quoter::new().allow_nul(true).join(argv.iter().map(|word| &**word)).ok(),
    }
}

/// A path, which newer records write as a `file://` URL.
pub fn local_path(field: Field<'_>) -> Option<PathBuf> {
    let text = field.string()?;
    Some(paths::from_file_url(&text).unwrap_or_else(|| text.into()))
}

/// Without inline images, and without the task for a sub-agent, which OpenAI encrypts.
fn readable(arguments: &str) -> String {
    let is_opaque = |line: &str| line.starts_with("gAAAAA") || (line.starts_with("data:") && line.contains(";base64,"));
    arguments.split_inclusive('\n').filter(|line| !is_opaque(line)).collect()
}
