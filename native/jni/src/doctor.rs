//! Answers the doctor's questions about this host and its connections.

use std::time::Instant;

use firesteel_numerics::memory;
use firesteel_numerics::simd::Isa;
use jni::Env;
use jni::objects::JString;

use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::Handle;
use crate::library::link;

const CLASS: &str = "firesteel/jni/DoctorLibrary";

entry_points!(
    fn instructionSets<'local>(env: &mut Env<'local>) -> Result<JString<'local>> {
        let names: Vec<_> = Isa::supported().iter().map(|isa| isa.name()).collect();
        Ok(env.new_string(names.join(", "))?)
    }

    fn ucxVersion<'local>(env: &mut Env<'local>, bundle: JString) -> Result<JString<'local>> {
        let version = link::load_ucx(env, &bundle)?.version();
        Ok(env.new_string(version)?)
    }

    fn linkResources<'local>(env: &mut Env<'local>, link: Handle) -> Result<JString<'local>> {
        link::with_member(link, |member| Ok(env.new_string(member.resources().join("\n"))?))
    }

    fn linkWarnings<'local>(env: &mut Env<'local>, link: Handle) -> Result<JString<'local>> {
        link::with_member(link, |member| Ok(env.new_string(member.warnings().join("\n"))?))
    }

    fn timeAllReduce(_: &mut Env, link: Handle, bytes: i32, calls: i32) -> Result<f64> {
        let calls = u32::try_from(calls)?;
        let mut values = memory::filled(1, usize::try_from(bytes)? / size_of::<i64>())?;
        link::with_group(link, |group| {
            // The clock starts when all ranks are here.
            group.all_reduce(&mut [])?;
            let start = Instant::now();
            (0..calls).try_for_each(|_| group.all_reduce(&mut values))?;
            let mean = start.elapsed() / calls;
            let expected = (group.size() as i64).wrapping_pow(calls);
            if values.iter().any(|&sum| sum != expected) {
                return Err(Failure::new("the all-reduce gave wrong sums"));
            }
            Ok(mean.as_secs_f64())
        })
    }
);
