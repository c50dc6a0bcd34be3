//! Putting the manager back to a backup.

use super::objects::JOB;
use super::server::Server;
use super::world::{MANAGER, Verdict, World};
use crate::api::Site;

impl World {
    /// Takes a backup now, and restores it after `age` milliseconds. A seed has at most one.
    pub fn back_up_and_restore(&mut self, age: u64) -> Verdict {
        if !std::mem::replace(&mut self.has_backup, true) {
            self.trace(|| "the manager is backed up".into());
            self.referee.record_backup();
            let backup = self.servers[MANAGER].clone();
            self.after(age..age + 1, move |world| world.restore(backup));
        }
        Ok(())
    }

    fn restore(&mut self, mut backup: Server) -> Verdict {
        // Versions go back too, unless the operator has etcd skip ahead.
        let is_rewound = self.one_in(4);
        if !is_rewound {
            backup.version = self.servers[MANAGER].version + 1_000;
        }
        self.trace(|| format!("the manager is restored, at version {}", backup.version));
        backup.is_restored = true;
        self.referee.record_restore(&backup, self.now());
        self.servers[MANAGER] = backup;
        match self.random.u32(..3) {
            // A watch that finds the history changed makes the hub start afresh.
            _ if is_rewound => self.kill_hub_for(MANAGER, 0..1_000),
            0 => self.kill_hub(MANAGER),
            1 => {
                let lasting = self.random.u64(100..10_000);
                self.cut(MANAGER, MANAGER, 0, lasting);
            }
            // The probe misses the gap. The watches do not, and list again one by one.
            _ => self.interrupt_watches(MANAGER, Site::Local),
        }
        for job in Vec::from_iter(self.servers[MANAGER].all(JOB).map(|job| job.meta().key())) {
            self.after(1..100, move |world| world.sync_job(MANAGER, &job));
        }
        self.after(1..300, |world| world.collect_garbage(MANAGER));
        if self.one_in(4) {
            self.after(0..10_000, World::discard_unaccounted_copies);
        }
        Ok(())
    }
}
