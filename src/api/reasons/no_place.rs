//! Why pods find no place in a topology: Kueue's words, and then what comes nearest.

use std::collections::BTreeMap;
use std::fmt;

pub(super) const NODES_IN_USE: &str = "It would fit without the Workloads that hold nodes";
pub(super) const NO_DOMAIN: &str = "It would not fit even if no Workload held nodes";
/// What a manager says of a worker that it has not asked.
pub const NO_FREE_DOMAIN: &str = "none of the free domains that it reports is large enough";

#[derive(Clone, Debug)]
pub enum NoPlace {
    /// No nodes could satisfy the request, for this reason.
    BadRequest(String),
    NoDomains {
        level: String,
    },
    NoRoom(Box<Shortfall>),
}

#[derive(Clone, Debug)]
pub struct Shortfall {
    pub topology: String,
    /// One for each layer of slices, or else one that counts pods.
    pub layers: Vec<LayerShortfall>,
    pub leaves: usize,
    /// How many leaves take no pod, by the reason.
    pub excluded: BTreeMap<String, usize>,
    pub nearest: Option<NearestDomain>,
    pub fits_when_idle: bool,
}

#[derive(Clone, Debug)]
pub struct LayerShortfall {
    pub level: String,
    pub size: i64,
    pub fitting: i64,
    pub wanted: i64,
}

/// The domain that lacks the least, of those that would be large enough if there are any.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NearestDomain {
    pub level: String,
    pub name: String,
    pub room: i64,
    /// The first few of the waiting Workload's own namespace. Others' names are not its owner's to see.
    pub named: Vec<String>,
    pub unnamed: usize,
    /// Pods that no Workload has placed.
    pub other_pods: usize,
}

impl NoPlace {
    pub fn fits_when_idle(&self) -> bool {
        matches!(self, Self::NoRoom(shortfall) if shortfall.fits_when_idle)
    }
}

/// Counts over all nodes change with every job, and each new message is a write. So they do not count.
impl PartialEq for NoPlace {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::NoRoom(ours), Self::NoRoom(theirs)) => ours.gist() == theirs.gist(),
            _ => self.to_string() == other.to_string(),
        }
    }
}

impl Shortfall {
    fn gist(&self) -> impl PartialEq {
        let nearest = self.nearest.as_ref().map(|it| (&it.name, it.room, &it.named));
        (&self.topology, self.layers.first().map(|it| it.wanted), nearest, self.fits_when_idle)
    }
}

impl fmt::Display for NoPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadRequest(why) => f.write_str(why),
            Self::NoDomains { level } => write!(f, "no topology domains at level: {level}. {NO_DOMAIN}"),
            Self::NoRoom(shortfall) => shortfall.fmt(f),
        }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topology {:?} ", self.topology)?;
        if let [LayerShortfall { size, fitting, wanted, .. }] = &self.layers[..] {
            let unit = if *size > 1 { "slice(s)" } else { "pod(s)" };
            match fitting {
                0 => write!(f, "doesn't allow to fit any of {wanted} {unit}")?,
                _ => write!(f, "allows to fit only {fitting} out of {wanted} {unit}")?,
            }
        } else {
            f.write_str("doesn't allow to fit")?;
            for LayerShortfall { level, fitting, wanted, .. } in &self.layers {
                write!(f, "; {fitting}/{wanted} slice(s) fit on level {level}")?;
            }
        }
        if !self.excluded.is_empty() {
            let reasons = Vec::from_iter(self.excluded.iter().map(|(why, count)| format!("{why}: {count}")));
            write!(f, ". Total nodes: {}; excluded: {}", self.leaves, reasons.join(", "))?;
        }
        self.nearest.iter().try_for_each(|nearest| write!(f, ". {nearest}"))?;
        write!(f, ". {}", if self.fits_when_idle { NODES_IN_USE } else { NO_DOMAIN })
    }
}

impl fmt::Display for NearestDomain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { level, name, room, named, unnamed, other_pods } = self;
        write!(f, "The nearest {level} is {name}, with room for {room} pod(s)")?;
        let counted = [(unnamed, "other Workload(s)"), (other_pods, "pod(s) without a placement")];
        let counted =
            counted.iter().filter(|(count, _)| **count > 0).map(|(count, what)| format!("{count} {what}"));
        let occupants = Vec::from_iter(named.iter().cloned().chain(counted));
        if occupants.is_empty() { Ok(()) } else { write!(f, " beside {}", occupants.join(" and ")) }
    }
}
