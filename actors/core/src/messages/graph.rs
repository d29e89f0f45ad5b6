//! What the Graph is asked, and what it answers. Answers come in the order of the questions.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_protocol::{Dependencies, FederateId, Neighbours};

use super::SessionId;
use crate::topology::{CyclePlan, Mismatch, Ports, Topology};

/// Mail for the Graph. Each list of nodes is by federate id, with `None` for a federate that is not there.
#[derive(Clone, Debug)]
pub enum ToGraph {
    /// Check the federates that are about to start, and plan their zero-delay cycles.
    PlanStart(Vec<Option<Node>>),
    /// Build the topology of those who remain after a departure, and of the transients that start with it.
    Rebuild(Vec<Option<Node>>),
    /// Check that these transients fit in with the other nodes, and find whom their arrival affects.
    Validate(Vec<Newcomer>, Vec<Option<Node>>),
    /// Find whom some senders reach.
    Reach(ReachQuery),
}

/// What one federate declared.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its logical connections.
    pub neighbours: Arc<Neighbours>,
    /// Whether it may come and go.
    pub transient: bool,
    /// Present for a native federate.
    pub native: Option<Arc<NativeNode>>,
}

/// What is known of the inside of a native federate.
#[derive(Clone, Debug)]
pub struct NativeNode {
    /// The ports that the settings give it.
    pub ports: Arc<Ports>,
    /// Which inputs each output depends on.
    pub dependencies: Dependencies,
}

/// One instance of a transient that waits to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Newcomer {
    /// Its id.
    pub federate: FederateId,
    /// Tells it from other instances.
    pub session_id: SessionId,
}

/// Asks for the least delays from senders to all that they reach. Answered by `SuppressionInput::Reach`.
#[derive(Clone, Debug)]
pub struct ReachQuery {
    /// Who gets the answer.
    pub asker: Suppressor,
    /// The topology to search.
    pub topology: Arc<Topology>,
    /// The senders, which are answered in this order.
    pub senders: Vec<FederateId>,
    /// No further sender is answered once the answer has this many edges.
    pub max_edges: usize,
}

/// One of the two actors that keep senders quiet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suppressor {
    /// The one that sends DNETs.
    Dnet,
    /// The one that sends NDTs.
    Ndt,
}

/// The Graph's answer to the Federation.
#[derive(Clone, Debug)]
pub enum GraphAnswer {
    /// To [`ToGraph::PlanStart`].
    StartPlanned(Result<StartPlan, GraphError>),
    /// To [`ToGraph::Rebuild`].
    Rebuilt(Result<Arc<Topology>, GraphError>),
    /// To [`ToGraph::Validate`].
    Validated(Validation),
}

/// All that the start needs from the Graph.
#[derive(Clone, Debug)]
pub struct StartPlan {
    /// Who sends to whom.
    pub topology: Arc<Topology>,
    /// For each native federate on a zero-delay cycle.
    pub cycle_plans: BTreeMap<FederateId, CyclePlan>,
}

/// Which of some transients fit in.
#[derive(Clone, Debug)]
pub struct Validation {
    /// With the edges of those that do.
    pub topology: Arc<Topology>,
    /// Those that do.
    pub accepted: Vec<(Newcomer, Impact)>,
    /// The others.
    pub refused: Vec<(Newcomer, GraphError)>,
    /// All transients, new or not, that send with no delay to a member of a zero-delay cycle.
    pub cycle_transients: Vec<FederateId>,
}

/// Whom a transient's arrival affects.
#[derive(Clone, Debug, Default)]
pub struct Impact {
    /// Those on cycles that it closes, or on zero-delay ones that it feeds. They must first finish all earlier tags.
    pub cycle_members: Vec<FederateId>,
    /// Whether it can cause an event on a zero-delay cycle.
    pub reaches_cycle: bool,
}

/// Why federates cannot run together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GraphError {
    /// Only one end declared a connection.
    Mismatch(Mismatch),
    /// A native federate's part in a zero-delay cycle is fixed at the start, so no transient may change that cycle.
    TransientOnNativeCycle {
        /// A transient member of the cycle.
        transient: FederateId,
        /// A native member.
        native: FederateId,
    },
    /// An output depends on itself at one tag.
    CausalityLoop {
        /// Its federate.
        federate: FederateId,
        /// Its name.
        output: String,
    },
}

impl GraphError {
    /// The error in words. `name` says how the log refers to a federate.
    pub fn describe(&self, name: impl Fn(FederateId) -> String) -> String {
        match *self {
            Self::Mismatch(Mismatch { from, to, declared_by }) if declared_by == from => {
                format!("{} sends to {}, which does not list it as upstream", name(from), name(to))
            }
            Self::Mismatch(Mismatch { from, to, .. }) => {
                format!("{} receives from {}, which does not list it as downstream", name(to), name(from))
            }
            Self::TransientOnNativeCycle { transient, native } => format!(
                "{} is transient, and cannot share a zero-delay cycle with {}, which is native",
                name(transient),
                name(native)
            ),
            Self::CausalityLoop { federate, ref output } => format!(
                "output {output:?} of {} depends on itself through a zero-delay cycle; give a connection of the \
                 cycle a delay, or declare which inputs each output depends on",
                name(federate)
            ),
        }
    }
}
