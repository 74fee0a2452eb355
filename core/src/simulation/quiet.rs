//! Keeps the verdicts on quiet boxes valid, by a survey whenever a disturbance might have outrun them.

use super::Simulation;
use crate::{Field, Kernel, Result};

/// Only a survey of all boxes finds those that have come to rest, but it reads all the grid. This many others lie between.
const SURVEYS_IN_A_ROUND: usize = 32;

/// What is known of the quiet boxes.
#[derive(Clone, Copy)]
pub(super) enum Calm {
    /// Nothing: the resting field has been written from outside.
    Unknown,
    /// They are at rest, and so are the `cells` up to this far around them. There have been so many `surveys` since
    /// nothing was known.
    Within { cells: usize, surveys: usize },
}

impl Simulation {
    /// The share of this rank's grid in which the last step did all its work, if the backend spares quiet cells.
    #[doc(hidden)]
    pub fn busy_share(&mut self) -> Result<Option<f64>> {
        self.queue.submit()?;
        let verdicts = self.queue.executor.verdicts()?;
        Ok(verdicts.map(|all| {
            all.iter().filter(|&&verdict| verdict == crate::program::BUSY).count() as f64 / all.len() as f64
        }))
    }

    /// Notes that a field has changed in a way that no survey foresees.
    pub(super) fn wake(&mut self, field: Field) {
        if self.program.rest().is_some_and(|rest| rest.fields.contains(&field)) {
            self.calm = Calm::Unknown;
        }
    }

    /// Queues a survey if a kernel needs one, and accounts for what the kernel will do.
    pub(super) fn prepare_quiet_cells(&mut self, kernel: Kernel) {
        let program = self.program.clone();
        let (Some(rest), definition) = (program.rest(), program.kernel(kernel)) else { return };
        let has_room = matches!(self.calm, Calm::Within { cells, .. } if cells >= rest.reach);
        if !has_room && self.queue.executor.kernel(kernel).spares_quiet_cells() {
            let surveys = if let Calm::Within { surveys, .. } = self.calm { surveys } else { 0 };
            // After a write from outside, the field's twins take a few launches to catch up with it.
            let survey = rest.surveys[usize::from(surveys < 3 || surveys.is_multiple_of(SURVEYS_IN_A_ROUND))];
            self.queue.push(survey, program.region(survey), self.storages_of(survey));
            self.calm = Calm::Within { cells: rest.margin, surveys: surveys + 1 };
        }
        match self.calm {
            Calm::Within { cells, surveys } if definition.keeps_rest => {
                self.calm =
                    cells.checked_sub(rest.reach).map_or(Calm::Unknown, |cells| Calm::Within { cells, surveys });
            }
            _ => definition.stores.iter().for_each(|store| self.wake(store.field)),
        }
    }
}
