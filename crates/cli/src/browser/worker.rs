//! Slow work, off the thread that draws.
//!
//! Each request is numbered. A newer one for the same errand makes it stale, and then it is skipped or its answer dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use rethread_core::progress::{Observer, Progress};
use rethread_core::{Clock, Rethread, Roots};

use super::Event;
use super::state::State;

/// Tool output is only searched once the user has stopped typing for this long.
const TYPING_PAUSE: Duration = Duration::from_millis(120);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(150);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Errand {
    /// The rows for what was typed, from prose alone.
    List,
    /// The same search, in tool output too.
    Dig,
    /// The conversation, for the preview and the transcript.
    Read,
    /// The rest of the detail page.
    Describe,
    /// The agents, folders and tags to complete.
    Vocabulary,
    /// What a key asked for, such as a new name.
    Job,
    /// A call to an LLM that a key asked for.
    Enrich,
    /// One that `llm.auto_enrich` allows.
    AutoEnrich,
    /// What search by meaning lacks.
    Gap,
    /// The model and the vectors for it.
    Embed,
    Refresh,
    /// Which sessions are open in their agent.
    Watch,
    /// Whether to offer `setup`.
    SetupOffer,
}

impl Errand {
    /// The errand whose thread it runs on. Every thread has an index of its own, so none waits for another.
    fn thread(self) -> Self {
        match self {
            Self::Describe | Self::Vocabulary | Self::Gap => Self::Read,
            Self::AutoEnrich => Self::Enrich,
            Self::Watch | Self::SetupOffer => Self::Refresh,
            own => own,
        }
    }

    fn may_write(self) -> bool {
        matches!(self, Self::Refresh | Self::Job | Self::Enrich | Self::AutoEnrich | Self::Embed)
    }
}

#[derive(Clone, Default)]
pub struct Ticket {
    number: u64,
    newest: Arc<AtomicU64>,
}

impl Ticket {
    /// Long work may stop early when this is so.
    pub fn is_stale(&self) -> bool {
        self.newest.load(Ordering::Relaxed) != self.number
    }
}

type Apply = Box<dyn FnOnce(&mut State) + Send>;
type Work = Box<dyn FnOnce(&mut Rethread, &Ticket) -> Apply + Send>;

pub struct Task {
    pub errand: Errand,
    ticket: Ticket,
    work: Work,
}

impl Task {
    pub fn run(self, app: &mut Rethread) -> Answer {
        Answer { errand: self.errand, apply: (self.work)(app, &self.ticket), ticket: self.ticket }
    }
}

pub struct Answer {
    errand: Errand,
    ticket: Ticket,
    apply: Apply,
}

impl Answer {
    pub fn apply(self, state: &mut State) {
        if !self.ticket.is_stale() {
            state.errands.pending.remove(&self.errand);
            (self.apply)(state);
        }
    }
}

/// What the state has asked for.
#[derive(Default)]
pub struct Errands {
    newest: BTreeMap<Errand, Arc<AtomicU64>>,
    pending: BTreeSet<Errand>,
    tasks: Vec<Task>,
}

impl Errands {
    /// Runs `work` on a worker, and `then` with its result, unless the errand was asked again meanwhile.
    pub fn ask<T: Send + 'static>(
        &mut self,
        errand: Errand,
        work: impl FnOnce(&mut Rethread, &Ticket) -> T + Send + 'static,
        then: impl FnOnce(&mut State, T) + Send + 'static,
    ) {
        let ticket = self.cancel(errand);
        let work: Work = Box::new(|app, ticket| {
            let result = work(app, ticket);
            Box::new(|state| then(state, result))
        });
        self.pending.insert(errand);
        self.tasks.push(Task { errand, ticket, work });
    }

    /// Returns the ticket that is now the newest.
    pub fn cancel(&mut self, errand: Errand) -> Ticket {
        self.pending.remove(&errand);
        let newest = self.newest.entry(errand).or_default().clone();
        Ticket { number: newest.fetch_add(1, Ordering::Relaxed) + 1, newest }
    }

    pub fn cancel_all(&mut self) {
        self.pending.clone().into_iter().for_each(|errand| _ = self.cancel(errand));
    }

    pub fn is_pending(&self, errand: Errand) -> bool {
        self.pending.contains(&errand)
    }

    pub fn is_any_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn take_tasks(&mut self) -> Vec<Task> {
        self.tasks.retain(|task| !task.ticket.is_stale());
        std::mem::take(&mut self.tasks)
    }
}

/// Threads are started when they are first needed.
pub struct Workers {
    shared: Shared,
    threads: BTreeMap<Errand, (Sender<Task>, JoinHandle<()>)>,
}

#[derive(Clone)]
struct Shared {
    roots: Roots,
    events: Sender<Event>,
    /// Counts the changes to what is on disk, after each of which a thread loads it again.
    changes: Arc<AtomicU64>,
}

impl Workers {
    pub fn new(roots: Roots, events: Sender<Event>) -> Self {
        Self { shared: Shared { roots, events, changes: Arc::default() }, threads: BTreeMap::new() }
    }

    pub fn start(&mut self, tasks: Vec<Task>) {
        for task in tasks {
            let (queue, _) = self.threads.entry(task.errand.thread()).or_insert_with(|| {
                let (shared, (queue, tasks)) = (self.shared.clone(), mpsc::channel());
                let serve =
                    move || _ = shared.serve(&tasks).map_err(|error| shared.events.send(Event::Failed(error)).ok());
                (queue, std::thread::spawn(serve))
            });
            // A thread that has ended has reported why.
            _ = queue.send(task);
        }
    }

    pub fn finish(self) {
        for (queue, thread) in self.threads.into_values() {
            drop(queue);
            _ = thread.join();
        }
    }
}

impl Shared {
    fn serve(&self, tasks: &Receiver<Task>) -> Result<()> {
        let mut app = Rethread::open(self.roots.clone(), Clock::System)?;
        app.observe(self.observer());
        let mut loaded = None;
        for task in tasks {
            let errand = task.errand;
            if errand == Errand::Dig && !task.ticket.is_stale() {
                std::thread::sleep(TYPING_PAUSE);
            }
            if task.ticket.is_stale() {
                continue;
            }
            let changes = Some(self.changes.load(Ordering::Acquire));
            let has_new_rules = errand != Errand::Refresh && app.follow_rules()?;
            if errand.thread() != Errand::Refresh
                && (std::mem::replace(&mut loaded, changes) != changes || has_new_rules)
            {
                app.load();
                // The index is being written. Only the list must answer before that is done.
                if app.is_empty() && errand != Errand::List {
                    app.refresh()?;
                }
            }
            let answer = task.run(&mut app);
            if errand.may_write() {
                self.changes.fetch_add(1, Ordering::Release);
            }
            _ = self.events.send(Event::Answer(answer));
            crate::background::start_if_due(&mut app);
        }
        Ok(())
    }

    /// Passes on a few reports a second, and none of work that is over at once.
    fn observer(&self) -> Observer {
        let (events, due) = (self.events.clone(), Mutex::new(None));
        Arc::new(move |progress| {
            let (mut due, now) = (due.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
            let is_due = now >= *due.get_or_insert(now + PROGRESS_INTERVAL);
            if is_due || matches!(progress, Progress::Waiting | Progress::Finished) {
                *due = (progress != Progress::Finished).then_some(now + PROGRESS_INTERVAL);
                _ = events.send(Event::Progress(progress));
            }
        })
    }
}
