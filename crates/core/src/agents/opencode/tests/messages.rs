//! What counts as a turn, a title and a tool call.

use super::*;

#[test]
fn placeholders_are_no_titles() {
    let chat = Chat::new(V1);
    let titled = |title: &str| {
        chat.sql(&format!("UPDATE session SET title = '{title}'"));
        chat.read().title
    };
    let time = "2027-01-02T10:00:00.000Z";
    for title in [format!("New session - {time}"), format!("Child session - {time} (fork #2)"), " ".into()] {
        assert_eq!(titled(&title), None);
    }
    assert_eq!(titled("New session - a design").as_deref(), Some("New session - a design"));
}

#[test]
fn injected_text_is_no_prompt_and_reasoning_is_no_reply() {
    let mut chat = Chat::new(V1);
    chat.user(&[synthetic("Called the Read tool"), text("\"as stored\""), text("more")])
        .assistant(&[json!({"type": "reasoning", "text": "hmm"}), text("yes"), json!({"type": "hologram"})])
        .user(&[json!({"type": "text", "text": "a plugin's notice", "ignored": true})])
        .user(&[json!({"type": "subtask", "prompt": "review this", "command": "review"})]);
    let turns = chat.read().transcript.turns;
    assert_eq!(prompts(&turns), ["\"as stored\"\n\nmore", "review this"]);
    assert_eq!((turns[0].id.as_deref(), turns[0].reply().as_str()), (Some("msg_1"), "yes"));
}

#[test]
fn what_v2_adds_to_a_prompt_is_left_out() {
    let lost = "[Attachment unavailable after migration: a.txt (text/plain)]";
    let mut chat = Chat::new(V2);
    chat.v2("user", json!({"text": "You are a subagent spawned by another session.\nLook."}))
        .v2("synthetic", json!({"text": "Continue"}))
        .v2("system", json!({"text": "The tools changed"}))
        .v2("user", json!({"text": format!("{lost}\n\none\n\n\ntwo")}))
        .v2("user", json!({"text": lost}))
        .v2("user", json!({"text": "", "files": [{"name": "shot.png", "data": "iVBOR"}]}));
    assert_eq!(prompts(&chat.read().transcript.turns), ["Look.", "one\n\n\ntwo", lost, "[shot.png]"]);
}

#[test]
fn messages_go_by_time_and_parts_by_id() {
    let mut chat = Chat::new(V1);
    chat.user(&[text("second")]).assistant(&[text("b"), text("a")]).user(&[text("first")]);
    chat.sql(
        "UPDATE message SET time_created = 5 WHERE id = 'msg_3'; UPDATE part SET id = 'prt_9' WHERE id = 'prt_2_0'",
    );
    let turns = chat.read().transcript.turns;
    assert_eq!((prompts(&turns), turns[1].reply().as_str()), (vec!["first", "second"], "a\n\nb"));
}

#[test]
fn an_attached_file_was_read_and_an_image_alone_is_a_turn() {
    let mut chat = Chat::new(V1);
    chat.user(&[text("see"), json!({"type": "file", "url": "file:///work/a%20b.rs?start=3"})])
        .user(&[json!({"type": "file", "filename": "shot.png", "url": "data:image/png;base64,iVBOR"})]);
    let session = chat.read();
    assert_eq!(prompts(&session.transcript.turns), ["see", "[shot.png]"]);
    assert_eq!(session.files(), ["/work/a b.rs".into()].into());
}

#[test]
fn a_shell_command_of_the_users_is_a_call_and_no_prompt() {
    let (mut v1, mut v2) = (Chat::new(V1), Chat::new(V2));
    v1.user(&[synthetic("The following tool was executed by the user")]);
    v1.assistant(&[tool("bash", json!({"command": "echo hi"}), "hi\n")]);
    v2.v2("shell", json!({"command": "echo hi", "status": "exited", "output": {"output": "hi\n", "size": 3}}));
    for session in [v1.read(), v2.read()] {
        assert_eq!(session.transcript.turns, []);
        assert_eq!((session.commands().collect(), calls(&session)[0].output.as_str()), (vec!["echo hi"], "hi\n"));
    }
}

#[test]
fn a_prompt_that_the_client_repeats_after_an_overflow_counts_once() {
    let mut chat = Chat::new(V1);
    let (overflow, summary) =
        ([json!({"type": "compaction", "overflow": true})], json!({"role": "assistant", "summary": true}));
    chat.user(&[text("go")]).user(&overflow).v1(summary, &[text("So far")]).turn("go", "gone");
    // Here the client went on by itself, so the next prompt is the user's.
    chat.user(&overflow).user(&[synthetic("Continue")]).turn("go", "again");
    let transcript = chat.read().transcript;
    assert_eq!(Vec::from_iter(transcript.turns.iter().map(|turn| turn.reply())), ["gone", "again"]);
    assert_eq!(transcript.summaries, ["So far"]);
}

#[test]
fn undone_turns_are_rewound() {
    let (mut v1, mut v2) = (Chat::new(V1), Chat::new(V2));
    for prompt in ["one", "two", "three"] {
        v1.turn(prompt, "ok");
        v2.v2("user", json!({"text": prompt})).v2("assistant", json!({"content": [text("ok")]}));
    }
    for (chat, table) in [(v1, "session"), (v2, "session_v2")] {
        chat.sql(&format!(r#"UPDATE {table} SET revert = '{{"messageID":"msg_3"}}'"#));
        let transcript = chat.read().transcript;
        assert_eq!((prompts(&transcript.turns), prompts(&transcript.rewound)), (vec!["one"], vec!["two", "three"]));
        assert_eq!(transcript.rewound[0].reply(), "ok");
    }
}

#[test]
fn undo_can_cut_within_a_reply() {
    let mut chat = Chat::new(V1);
    chat.user(&[text("one")]).assistant(&[text("kept"), text("undone")]);
    chat.sql(r#"UPDATE session SET revert = '{"messageID":"msg_2","partID":"prt_2_1"}'"#);
    let transcript = chat.read().transcript;
    assert_eq!([transcript.turns[0].reply(), transcript.rewound[0].reply()], ["kept", "undone"]);
}

#[test]
fn a_fork_names_its_origin_and_is_no_subagent() {
    let chat = Chat::new(V2);
    chat.sql("UPDATE session_v2 SET fork_session_id = 'ses_old', title = NULL");
    assert_eq!(chat.read().parent, Some(Parent { id: "ses_old".into(), relation: Relation::Fork }));
}

#[test]
fn files_come_from_the_tools_that_read_or_write_them() {
    let patch =
        "*** Begin Patch\n*** Add File: a\n+*** Add File: no\n*** Update File: b\n*** Move to: c\n*** End Patch";
    let mut chat = Chat::new(V1);
    chat.assistant(&[
        tool("apply_patch", json!({"patchText": patch}), ""),
        tool("multiedit", json!({"filePath": "d", "edits": [{"filePath": "d"}, {"filePath": "e"}]}), ""),
        tool("grep", json!({"pattern": "x", "path": "/src"}), ""),
        tool("docs_lookup", json!({"command": ["no"], "path": 7}), ""),
    ]);
    let session = chat.read();
    assert_eq!(session.files(), ["a", "b", "c", "d", "e"].map(|name| Path::new("/work").join(name)).into());
    assert_eq!(session.commands().count(), 0);
}

#[test]
fn arguments_that_look_like_a_result_or_a_step_do_not_mislead_the_short_cuts() {
    let mut chat = Chat::new(V1);
    let late_status = json!({"input": {"command": "b"}, "output": "", "status": "error"});
    chat.assistant(&[
        tool("bash", json!({"env": {}, "output": "x", "command": "a"}), "},\"output\":\""),
        json!({"type": "tool", "tool": "bash", "state": late_status}),
        tool("bash", json!({"type": "step-start", "command": "c"}), ""),
    ]);
    assert_eq!(Vec::from_iter(chat.read().commands()), ["a", "b", "c"]);
}

#[test]
fn output_has_errors_and_progress_but_no_images() {
    let (mut v1, mut v2) = (Chat::new(V1), Chat::new(V2));
    let image = json!({"type": "file", "mime": "image/png", "url": "data:;base64,iVBOR", "uri": "data:;base64,iVBOR"});
    let state = json!({"status": "error", "input": {"command": "make"}, "metadata": {"output": "half"}, "error": "Aborted", "attachments": [image]});
    v1.assistant(&[json!({"type": "tool", "tool": "bash", "state": state})]);
    let error = json!({"type": "tool.execution", "message": "Aborted"});
    let state =
        json!({"status": "error", "input": {"command": "make"}, "content": [text("half"), image], "error": error});
    v2.v2("assistant", json!({"content": [{"type": "tool", "name": "shell", "state": state}]}));
    for session in [v1.read(), v2.read()] {
        let call = calls(&session)[0];
        assert_eq!((call.input.as_str(), call.output.as_str(), call.failed), ("make", "half\nAborted", true));
    }
}

#[test]
fn oversized_output_is_read_only_from_the_folders_of_outputs() {
    let mut chat = Chat::new(V1);
    chat.home.write(format!("{DATA}/tool-output/tool_1"), "whole");
    let (beside, outside) =
        (chat.home.write(format!("{DATA}/a.json"), "private"), chat.home.write("tool-output/b", "private"));
    let recorded =
        ["/old/home/tool-output/tool_1", r"C:\data\tool-output\tool_1", "/x/tool-output/swept", "/x/shell/../a.json"];
    for path in recorded.into_iter().chain([&beside, &outside].map(|path| path.to_str().unwrap())) {
        let mut part = tool("bash", json!({}), "cut");
        part["state"]["metadata"] = json!({"outputPath": path});
        chat.assistant(&[part]);
    }
    let session = chat.read();
    let outputs = calls(&session).into_iter().map(|call| call.output.as_str());
    assert_eq!(Vec::from_iter(outputs), ["whole", "whole", "cut", "cut", "cut", "cut"]);
}

#[test]
fn the_v2_shell_names_its_oversized_output_in_the_text() {
    let mut chat = Chat::new(V2);
    let file = chat.home.write(format!("{DATA}/shell/project/sh_1.out"), "whole");
    let shown = format!("end\n\n[showing lines 9-9 of 9; full output saved to {}]", file.display());
    let state = json!({"status": "completed", "content": [text(&shown)], "metadata": {"truncated": true}});
    chat.v2("assistant", json!({"content": [{"type": "tool", "name": "shell", "state": state}]}));
    assert_eq!(calls(&chat.read())[0].output, "whole");
}

#[test]
fn rows_of_parts_replace_a_v2_messages_content() {
    let mut chat = Chat::new(V2);
    chat.v2("user", json!({"text": "one"})).v2("assistant", json!({"content": []}));
    for (ordinal, said) in [(1, "b"), (0, "a")] {
        let part = text(said);
        chat.sql(&format!(
            "INSERT INTO session_part VALUES ('msg_2', 'ses_new', {ordinal}, 'text', NULL, 1, 1, '{part}')"
        ));
    }
    assert_eq!(chat.read().transcript.turns[0].reply(), "a\n\nb");
}

#[test]
fn turns_added_in_v1_after_the_import_stay_findable() {
    let mut chat = Chat::within(BOTH, IMPORTED);
    assert_eq!(chat.read().transcript.rewound, []);
    chat.turn("back in 1.x", "ok").sql("UPDATE session SET time_updated = 1799000000009");
    let both_went_on = chat.read();
    assert_eq!((both_went_on.precedence, both_went_on.transcript.turns.len()), (Generation::V2 as u8, 2));
    assert_eq!(prompts(&both_went_on.transcript.rewound), ["back in 1.x"]);

    chat.sql("DELETE FROM session_message WHERE seq > 3");
    let only_v1_went_on = chat.read();
    assert_eq!(only_v1_went_on.precedence, Generation::V1 as u8);
    assert_eq!(prompts(&only_v1_went_on.transcript.turns)[1..], ["back in 1.x"]);
}
