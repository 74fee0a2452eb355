//! The memory behind expressions, stages and tables, and the scopes that give it back.
//!
//! A handle is a slot and the generation that it was filled in. Slots are used again but never deallocated, so a handle
//! can be copied like a number, and one that has outlived its contents is noticed.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering, fence};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, RwLock};

use hashbrown::HashTable;
use rustc_hash::{FxHashMap, FxHashSet};

/// Runs `work`, and then frees the expressions, stages and tables that it has recorded on this thread.
///
/// What is recorded outside any scope stays for the life of the process, which suits a program that runs one model.
/// One that runs many gives each a scope, from loading it to dropping it. Scopes may nest, and may be open on several
/// threads. A value stays until every scope that has recorded it has ended.
///
/// ```
/// use sim_core::expr::{Expr, scoped};
///
/// let kept = Expr::from(2.0);
/// assert_eq!(scoped(|| (kept * 21.0).as_constant()), Some(42.0));
/// assert_eq!(kept.as_constant(), Some(2.0));
/// ```
///
/// # Panics
///
/// Later, if a value that was freed is used, by itself or in a program.
pub fn scoped<R>(work: impl FnOnce() -> R) -> R {
    struct Release(Scope);

    impl Drop for Release {
        fn drop(&mut self) {
            super::node::NODES.release(self.0);
            super::table::TABLES.release(self.0);
            crate::program::STAGES.release(self.0);
        }
    }

    static COUNT: AtomicU64 = AtomicU64::new(1);
    let scope = Release(Scope(COUNT.fetch_add(1, Ordering::Relaxed)));
    scope.0.enter(work)
}

/// Lets other threads record into the scope of the one that hands them work.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scope(u64);

thread_local! {
    static CURRENT: Cell<Scope> = const { Cell::new(Scope::PROCESS) };
}

impl Scope {
    const PROCESS: Self = Self(0);

    pub fn current() -> Self {
        CURRENT.get()
    }

    pub fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Scope);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }

        let _restore = Restore(CURRENT.replace(self));
        work()
    }
}

/// What a slot holds. It changes behind shared references, and may be read meanwhile by a handle that is out of date.
pub(crate) trait Contents: Default + 'static {
    /// Frees the memory that it owns.
    fn clear(&self) {}
}

#[derive(Default)]
struct Slot<T> {
    generation: AtomicU64,
    /// Depends on the structure alone, so that nothing generated depends on what was recorded earlier.
    fingerprint: AtomicU64,
    contents: T,
}

pub(crate) struct Handle<T: 'static> {
    slot: &'static Slot<T>,
    generation: u64,
}

impl<T> Handle<T> {
    #[inline]
    pub fn read<R>(self, read: impl FnOnce(&T) -> R) -> R {
        self.checked(read(&self.slot.contents))
    }

    #[inline]
    pub fn fingerprint(self) -> u64 {
        self.checked(self.slot.fingerprint.load(Ordering::Relaxed))
    }

    /// The generation changes before anything else does, so a value that was read before it is looked at is our own.
    #[inline]
    fn checked<R>(self, value: R) -> R {
        fence(Ordering::Acquire);
        let is_alive = self.slot.generation.load(Ordering::Relaxed) == self.generation;
        assert!(is_alive, "an expression is used after the end of the scope that recorded it");
        value
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.slot, other.slot) && self.generation == other.generation
    }
}

impl<T> Eq for Handle<T> {}

impl<T> Hash for Handle<T> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint());
    }
}

/// Values of one kind, each only once.
pub(crate) struct Pool<T: 'static>(LazyLock<Mutex<Ledger<T>>>);

#[derive(Default)]
struct Ledger<T: 'static> {
    entries: HashTable<Entry<T>>,
    held: FxHashMap<Scope, FxHashSet<Handle<T>>>,
    free: Vec<&'static Slot<T>>,
}

struct Entry<T: 'static> {
    handle: Handle<T>,
    /// The open scopes that have recorded it, or `None` once it has been recorded outside any.
    holders: Option<usize>,
}

impl<T: Contents> Pool<T> {
    pub const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value for which `is_wanted` holds, which `fill` writes if there is none. The current scope holds it.
    pub fn intern(&self, fingerprint: u64, is_wanted: impl Fn(&T) -> bool, fill: impl FnOnce(&T)) -> Handle<T> {
        let Ledger { entries, held, free } = &mut *self.ledger();
        let is_equal = |entry: &Entry<T>| entry.handle.fingerprint() == fingerprint && entry.handle.read(&is_wanted);
        let entry = entries.entry(fingerprint, is_equal, |entry| entry.handle.fingerprint()).or_insert_with(|| {
            let slot = free.pop().unwrap_or_else(|| Box::leak(Box::default()));
            fence(Ordering::Release);
            slot.fingerprint.store(fingerprint, Ordering::Relaxed);
            fill(&slot.contents);
            Entry { handle: Handle { slot, generation: slot.generation.load(Ordering::Relaxed) }, holders: Some(0) }
        });
        let Entry { handle, holders } = entry.into_mut();
        match (Scope::current(), &mut *holders) {
            (Scope::PROCESS, _) | (_, None) => *holders = None,
            (scope, Some(count)) => *count += usize::from(held.entry(scope).or_default().insert(*handle)),
        }
        *handle
    }

    /// A value need not hold its operands: whichever scope recorded it had them in hand, and so outlasts none.
    fn release(&self, scope: Scope) {
        let Ledger { entries, held, free } = &mut *self.ledger();
        for handle in held.remove(&scope).into_iter().flatten() {
            let Ok(mut entry) = entries.find_entry(handle.fingerprint(), |entry| entry.handle == handle) else {
                unreachable!("what a scope holds is listed")
            };
            let holders = &mut entry.get_mut().holders;
            *holders = holders.map(|count| count - 1);
            if *holders == Some(0) {
                entry.remove();
                handle.slot.generation.fetch_add(1, Ordering::AcqRel);
                handle.slot.contents.clear();
                free.push(handle.slot);
            }
        }
    }
}

/// A header and a list, as stages and tables are.
pub(crate) struct List<H, I>(RwLock<(H, Arc<[I]>)>);

impl<H: Default, I> Default for List<H, I> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<H: Default + 'static, I: 'static> Contents for List<H, I> {
    fn clear(&self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Default::default();
    }
}

impl<H: Copy + Default + PartialEq, I: Copy + PartialEq> Pool<List<H, I>> {
    pub fn intern_list(&self, fingerprint: u64, header: H, items: &[I]) -> Handle<List<H, I>> {
        let is_wanted = |list: &List<H, I>| list.0.read().is_ok_and(|own| own.0 == header && *own.1 == *items);
        self.intern(fingerprint, is_wanted, |list| {
            *list.0.write().unwrap_or_else(PoisonError::into_inner) = (header, items.into());
        })
    }
}

impl<H: Copy, I> Handle<List<H, I>> {
    pub fn with_list<R>(self, read: impl FnOnce(H, &Arc<[I]>) -> R) -> R {
        let list = self.checked(self.slot.contents.0.read().unwrap_or_else(PoisonError::into_inner));
        read(list.0, &list.1)
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;
    use std::sync::Barrier;

    use super::*;
    use crate::{Expr, Stage, Table};

    /// The seed keeps the tests, which share the pools, from holding each other's values.
    fn record(seed: f64) -> (Expr, Stage, Table) {
        let table = Table::new(&[vec![seed, 1.0]]);
        let value = table.look_up(Expr::index(0), 0) * seed;
        (value, Stage::on_cells(&[value]), table)
    }

    fn are_alive((value, stage, table): (Expr, Stage, Table)) -> [bool; 3] {
        [
            catch_unwind(|| value + 1.0).is_ok(),
            catch_unwind(|| stage.components()).is_ok(),
            catch_unwind(|| table.rows()).is_ok(),
        ]
    }

    #[test]
    fn a_value_that_outlives_its_scope_panics_even_if_its_slot_is_used_again() {
        let stale = scoped(|| record(0.123));
        assert_eq!(are_alive(stale), [false; 3]);
        let fresh = record(0.123);
        assert_eq!((are_alive(stale), are_alive(fresh)), ([false; 3], [true; 3]));
    }

    #[test]
    fn a_value_stays_while_the_process_or_any_scope_holds_it() {
        let kept = record(0.456);
        assert_eq!(scoped(|| record(0.456)), kept);
        assert_eq!(are_alive(kept), [true; 3]);

        let (recorded, ended) = (Barrier::new(2), Barrier::new(2));
        let last = std::thread::scope(|threads| {
            threads.spawn(|| {
                scoped(|| (record(0.789), recorded.wait(), recorded.wait()));
                ended.wait();
            });
            scoped(|| {
                let (_, shared, ..) = (recorded.wait(), record(0.789), recorded.wait(), ended.wait());
                assert_eq!((are_alive(shared), record(0.789)), ([true; 3], shared));
                shared
            })
        });
        assert_eq!(are_alive(last), [false; 3]);
    }

    #[test]
    fn a_scope_that_panics_frees_its_values_and_is_left() {
        let stale = catch_unwind(|| scoped(|| std::panic::panic_any(record(0.321)))).unwrap_err();
        assert_eq!(are_alive(*stale.downcast_ref().unwrap()), [false; 3]);
        assert!(Scope::current() == Scope::PROCESS);
    }
}
