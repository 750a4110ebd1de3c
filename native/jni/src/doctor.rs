//! What the doctor asks of the library.

use std::time::Instant;

use firesteel_collective::rdma_devices;
use firesteel_numerics::simd::Isa;
use jni::objects::JString;

use crate::entry::{Failure, entry};
use crate::handles::Handle;
use crate::link;

entry!("DoctorLibrary", instructionSets, |env| -> JString<'local> {
    let names: Vec<_> = Isa::supported().iter().map(|isa| isa.name()).collect();
    Ok(env.new_string(names.join(", "))?)
});

entry!("DoctorLibrary", rdmaPorts, |env| -> JString<'local> {
    Ok(env.new_string(rdma_devices().join("\n"))?)
});

entry!("DoctorLibrary", ucxVersion, |env, bundle: JString| -> JString<'local> {
    let version = link::load_ucx(env, &bundle)?.version();
    Ok(env.new_string(version)?)
});

entry!("DoctorLibrary", linkResources, |env, link: Handle| -> JString<'local> {
    link::with_member(link, |member| Ok(env.new_string(member.resources().join("\n"))?))
});

entry!("DoctorLibrary", linkWarnings, |env, link: Handle| -> JString<'local> {
    link::with_member(link, |member| Ok(env.new_string(member.warnings().join("\n"))?))
});

entry!("DoctorLibrary", timeAllReduce, |_, link: Handle, bytes: i32, calls: i32| -> f64 {
    let calls = u32::try_from(calls)?;
    let mut values = vec![1; usize::try_from(bytes)? / size_of::<i64>()];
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
});
