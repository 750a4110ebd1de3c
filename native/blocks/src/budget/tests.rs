use std::sync::mpsc::{Receiver, Sender, channel};

use super::*;

/// Says when it is being written, and frees its memory only when it is told to.
struct SlowBlock {
    memory: Mutex<Option<Reservation>>,
    started: Sender<()>,
    finish: Mutex<Receiver<()>>,
}

impl Evictable for SlowBlock {
    fn evict(&self) -> Result<(), Error> {
        self.started.send(()).unwrap();
        lock(&self.finish).recv().unwrap();
        *lock(&self.memory) = None;
        Ok(())
    }
}

#[test]
fn two_threads_spill_at_once() {
    let (budget, (started, starts)) = (Budget::new(100), channel());
    let blocks = [(); 2].map(|()| {
        let (memory, (go, finish)) = (Mutex::new(budget.try_rows(30)), channel());
        let block = Arc::new(SlowBlock { memory, started: started.clone(), finish: finish.into() });
        budget.mark_evictable(Arc::<SlowBlock>::downgrade(&block), false).unwrap();
        (block, go)
    });
    std::thread::scope(|scope| {
        let workers = [(); 2].map(|()| scope.spawn(|| budget.try_work(45).unwrap().unwrap()));
        let patience = std::time::Duration::from_secs(20);
        let have_started = [(); 2].map(|()| starts.recv_timeout(patience).is_ok());
        blocks.iter().for_each(|(_, go)| go.send(()).unwrap());
        let _reserved = workers.map(|worker| worker.join().unwrap());
        assert_eq!((have_started, budget.used()), ([true; 2], 90));
    });
}

type Requests = Arc<Mutex<Vec<(u64, u64)>>>;

/// Has a limit of 100. Its lender promises 1,000 or 2,000, and grants `unused` or `most`.
fn with_lender(unused: u64, most: u64) -> (Arc<Budget>, Requests) {
    let (budget, requests) = (Budget::new(100), Requests::default());
    let (debtor, heard) = (Arc::downgrade(&budget), Arc::clone(&requests));
    budget.set_credit(Credit { unused: 1000, most: 2000 });
    budget.set_lender(move |wanted, needed| {
        lock(&heard).push((wanted, needed));
        debtor.upgrade().unwrap().set_limit(wanted.min(unused).max(needed.min(most)).max(100));
    });
    (budget, requests)
}

#[test]
fn it_borrows_only_what_it_lacks_and_needs_only_what_cannot_spill() {
    let (budget, requests) = with_lender(1000, 2000);
    let _small = budget.try_work(100).unwrap().unwrap();
    assert_eq!(*lock(&requests), []);
    let _rows = budget.try_rows(500).unwrap();
    let _cache = budget.try_cache(300).unwrap();
    assert!(budget.try_rows(1).is_none() && budget.try_cache(101).is_none());
    assert!(budget.try_work(1601).unwrap().is_none());
    assert!(budget.try_work(1600).unwrap().is_some());
    assert_eq!(*lock(&requests), [(600, 0), (900, 0), (2500, 2000)]);
}

#[test]
fn credit_that_is_not_honoured_gives_no_memory() {
    let (budget, _) = with_lender(200, 300);
    assert!(budget.try_rows(201).is_none() && budget.try_cache(201).is_none());
    assert!(budget.try_work(301).unwrap().is_none());
    assert_eq!(budget.used(), 0);
    assert!(budget.try_work(300).unwrap().is_some());
}

#[test]
fn another_thread_that_has_yet_to_borrow_causes_no_refusal() {
    let budget = Budget::new(100);
    let debtor = Arc::downgrade(&budget);
    budget.set_credit(Credit { unused: 1000, most: 1000 });
    budget.set_lender(move |wanted, _| {
        let debtor = debtor.upgrade().unwrap();
        debtor.set_limit(wanted);
        lock(&debtor.ledger).add(1, Purpose::Work);
    });
    let rows = budget.try_rows(200);
    assert!(rows.is_some() && budget.try_work(300).unwrap().is_some());
}

#[test]
fn it_shrinks_only_by_what_has_been_free_since_the_last_time() {
    let (budget, _) = with_lender(1000, 2000);
    let kept = budget.try_work(300).unwrap();
    drop(budget.try_work(500));
    assert_eq!([budget.shrink(100), budget.shrink(100)], [800, 300]);
    drop(kept);
    assert_eq!([budget.shrink(100), budget.shrink(100)], [300, 100]);
}
