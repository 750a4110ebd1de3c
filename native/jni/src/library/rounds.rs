//! Runs the rounds of any plan: whole on a rank, or in halves for the driver exchange.

use std::sync::Mutex;

use firesteel_collective::Group;
use firesteel_numerics::memory;
use firesteel_numerics::simd::Isa;
use firesteel_rounds::{Host, Total};
use firesteel_scan::LocalRows;
use jni::Env;
use jni::objects::{JLongArray, JString};

use super::CLASS;
use super::algorithm::{Algorithm, AnyWorker, SharedPlan};
use super::bytes;
use super::compute_pool::ComputePool;
use super::link;
use super::memory::BUDGET;
use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle, locked, poisoned};
use crate::boundary::java;
use crate::boundary::types::java_class;

java_class!(
    Progress(phase: JString, iteration: i32, cost: f64, is_done: bool) = "firesteel/jni/Progress"
);
java_class!(Effort(instruction_set: JString, done: i64, possible: i64) = "firesteel/jni/Effort");

fn read<T>(plan: Handle, read: impl FnOnce(&dyn Algorithm) -> Result<T>) -> Result<T> {
    read(&**handles::get::<SharedPlan>(plan)?.read().map_err(poisoned)?)
}

fn change(plan: Handle, change: impl FnOnce(&mut dyn Algorithm) -> Result<()>) -> Result<()> {
    change(&mut **handles::get::<SharedPlan>(plan)?.write().map_err(poisoned)?)
}

fn run_round(
    plan: Handle,
    worker: Handle,
    pool: &ComputePool,
    mut group: Option<&mut Group>,
) -> Result<()> {
    let mut total = pool.run(group.as_deref_mut(), |_, cancel| {
        read(plan, |plan| locked(worker, |worker| plan.answer(worker, cancel)))
    })?;
    if let Some(group) = group.as_deref_mut() {
        group.all_reduce(&mut total.sums)?;
        total.records = group.all_gather(&total.records)?;
    }
    let (isa, workspace) = locked(worker, |it: &mut AnyWorker| Ok((it.isa, it.workspace.clone())))?;
    pool.run(group, |peers, cancel| {
        workspace.run(|| change(plan, |plan| plan.advance(total, Host { isa, peers, cancel })))
    })
}

/// Returns the instruction set that the user has named, or else the best.
pub fn instruction_set(name: Option<String>) -> Result<Isa> {
    let Some(name) = name else { return Ok(Isa::best()) };
    Isa::from_name(&name).ok_or_else(|| {
        let here: Vec<_> = Isa::supported().into_iter().map(|isa| isa.name()).collect();
        Failure::new(format!(
            "spark.firesteel.instructionSet is {name}, but this CPU has only {}",
            here.join(", ")
        ))
    })
}

entry_points!(
    fn step(_: &mut Env, plan: Handle, worker: Handle, pool: Handle, link: Handle) -> Result<()> {
        let pool = handles::get::<ComputePool>(pool)?;
        match link {
            0 => run_round(plan, worker, &pool, None),
            _ => link::with_group(link, |group| run_round(plan, worker, &pool, Some(group))),
        }
    }

    fn answer(_: &mut Env, plan: Handle, worker: Handle, pool: Handle) -> Result<Handle> {
        let answer = handles::get::<ComputePool>(pool)?.run(None, |_, cancel| {
            read(plan, |plan| locked(worker, |worker| plan.answer(worker, cancel)))
        })?;
        bytes::written_by(|bytes| answer.encode_to(bytes))
    }

    fn newTotal(_: &mut Env) -> Result<Handle> {
        Ok(handles::insert(Mutex::new(Total::default())))
    }

    fn addAnswer(_: &mut Env, total: Handle, answer: Handle) -> Result<()> {
        locked(total, |total: &mut Total| {
            bytes::read(answer, |answer| Ok(total.add_from(answer.reader(0), answer.count())?))
        })
    }

    fn advance(_: &mut Env, plan: Handle, total: Handle, pool: Handle) -> Result<()> {
        let total = locked(total, |total: &mut Total| Ok(total.take()?))?;
        handles::get::<ComputePool>(pool)?.run(None, |_, cancel| {
            change(plan, |plan| plan.advance(total, Host::alone(Isa::best(), cancel)))
        })
    }

    fn driverNeed(_: &mut Env, plan: Handle) -> Result<i64> {
        let no_rows = LocalRows::new(BUDGET.clone(), &[], Isa::best())?;
        let need = read(plan, |plan| Ok(plan.need(&no_rows)))?;
        Ok((need.shared + need.per_thread).try_into()?)
    }

    fn savePlan(_: &mut Env, plan: Handle) -> Result<Handle> {
        read(plan, |plan| plan.save())
    }

    fn progress<'local>(env: &mut Env<'local>, plan: Handle) -> Result<Progress<'local>> {
        let (progress, is_done) = read(plan, |plan| Ok((plan.progress(), plan.is_done())))?;
        let phase = env.new_string(progress.phase)?;
        let (iteration, cost) = (progress.iteration.try_into()?, progress.cost.unwrap_or(f64::NAN));
        Ok(Progress::new(env, phase, iteration, cost, is_done)?)
    }

    fn newWorker(
        env: &mut Env,
        plan: Handle,
        partitions: JLongArray,
        isa: JString,
    ) -> Result<Handle> {
        let numbers = java::numbers(env, &partitions)?;
        let mut partitions = memory::with_capacity(numbers.len())?;
        for number in numbers {
            partitions.push(handles::get(number)?);
        }
        let isa = instruction_set(java::text_or_none(env, &isa)?)?;
        let rows = LocalRows::new(BUDGET.clone(), &partitions, isa)?;
        let worker = read(plan, |plan| Ok(plan.new_worker(rows)))?;
        Ok(handles::insert(Mutex::new(worker)))
    }

    fn effort<'local>(
        env: &mut Env<'local>,
        plan: Handle,
        worker: Handle,
    ) -> Result<Effort<'local>> {
        let (isa, (done, possible)) = read(plan, |plan| {
            locked(worker, |worker: &mut AnyWorker| Ok((worker.isa.name(), plan.effort(worker)?)))
        })?;
        let isa = env.new_string(isa)?;
        Ok(Effort::new(env, isa, done as i64, possible as i64)?)
    }
);
