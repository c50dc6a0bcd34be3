//! What `doctor` has to say about one cluster.

use crate::cli::terminal::say;

pub struct Report {
    subject: String,
    notes: Vec<String>,
    /// Each problem with its fix.
    findings: Vec<(String, String)>,
}

impl Report {
    pub fn new(subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), notes: Vec::new(), findings: Vec::new() }
    }

    pub fn find(&mut self, problem: impl Into<String>, fix: impl Into<String>) {
        self.findings.push((problem.into(), fix.into()));
    }

    /// For what is worth knowing but needs no fix.
    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Returns the number of findings.
    pub fn print(&self) -> usize {
        say(format!("{}:{}", self.subject, if self.findings.is_empty() { " ok" } else { "" }));
        for (problem, fix) in &self.findings {
            say(format!("  problem: {problem}"));
            say(format!("      fix: {fix}"));
        }
        self.notes.iter().for_each(|note| say(format!("     note: {note}")));
        self.findings.len()
    }
}
