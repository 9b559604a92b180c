use super::*;

fn herd() -> Trial {
    Trial::on(farm(&[('1', "alpaca", ""), ('2', "bison", ""), ('3', "camel", "")]))
}

fn names(trial: &Trial) -> Vec<&str> {
    trial.state.list.rows.hits.iter().map(|hit| hit.session.name.as_str()).collect()
}

#[test]
fn the_picked_sessions_go_to_the_trash_after_a_yes() {
    let mut trial = herd();
    trial.press(" j ").shows("✓").press("d").shows("Delete 2 sessions?").press("n");
    assert_eq!(names(&trial), ["alpaca", "bison", "camel"]);
    trial.press("d").press("y").shows("Deleted 2 sessions").shows("undo").hides("✓");
    assert_eq!(names(&trial), ["bison"]);
    assert_eq!(trial.app.trash(&ListOptions::default()).len(), 2);
}

#[test]
fn a_page_deletes_only_its_own_session_and_closes() {
    let mut trial = herd();
    trial.press(" <Enter>d").shows("Delete 1 session?").press("y");
    assert_eq!((names(&trial), trial.state.pages.len()), (vec!["alpaca", "camel"], 0));
}

#[test]
fn a_picked_session_that_is_not_among_the_rows_stays() {
    let mut trial = herd();
    trial.press(" /camel<Tab>").press("d").shows("Delete 1 session?").press("y").press("<Esc>");
    assert_eq!(names(&trial), ["alpaca", "bison"]);
}
