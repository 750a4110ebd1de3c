//! Opens a rank's connections. They live in a table of their own thread, which alone may use them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr::NonNull;
use std::time::Duration;

use firesteel_collective::{
    Group, Member, Memory, Options, Reach, Session, Source, Ucx, UcxOptions, rdma_devices,
};
use firesteel_rounds::Cancel;
use jni::objects::{JByteArray, JByteBuffer, JObjectArray, JString};
use jni::refs::Global;
use jni::{Env, jni_str};

use super::CLASS;
use crate::boundary::entry::entry_points;
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle};
use crate::boundary::java;

thread_local! {
    static MEMBERS: RefCell<HashMap<Handle, Member>> = RefCell::default();
    static GROUPS: RefCell<HashMap<Handle, Group>> = RefCell::default();
}

/// Keeps the collector from freeing a direct buffer while UCX has it.
struct PinnedBuffer {
    region: NonNull<[u8]>,
    _buffer: Global<JByteBuffer<'static>>,
}

// SAFETY: a direct buffer's memory is initialised and never moves, and the global reference keeps
// it allocated. `Link.scala` never touches its contents, and lends it to another link only after
// this link's own thread has dropped it.
unsafe impl Memory for PinnedBuffer {
    fn region(&mut self) -> NonNull<[u8]> {
        self.region
    }
}

/// Loads the UCX in the directory `bundle`, or the system's if that is null.
pub fn load_ucx(env: &mut Env, bundle: &JString) -> Result<&'static Ucx> {
    let bundle = java::text_or_none(env, bundle)?;
    let source = bundle.map_or(Source::System, |directory| Source::Bundled(directory.into()));
    // Loading swaps the process's environment, and each class loader has its own copy of this
    // library. Only the JVM has a lock that they all share.
    let shared = env.find_class(jni_str!("java/lang/ProcessBuilder"))?;
    let _turn = env.lock_obj(shared)?;
    Ok(Ucx::load(&source)?)
}

pub fn with_member<T>(link: Handle, work: impl FnOnce(&Member) -> Result<T>) -> Result<T> {
    MEMBERS.with_borrow(|members| {
        work(members.get(&link).ok_or_else(|| handles::stale::<Member>(link))?)
    })
}

pub fn with_group<T>(link: Handle, work: impl FnOnce(&mut Group) -> Result<T>) -> Result<T> {
    GROUPS.with_borrow_mut(|groups| {
        work(groups.get_mut(&link).ok_or_else(|| handles::stale::<Group>(link))?)
    })
}

pub fn remove(link: Handle) {
    MEMBERS.with_borrow_mut(|members| members.remove(&link));
    GROUPS.with_borrow_mut(|groups| groups.remove(&link));
}

fn options(
    env: &mut Env,
    host: &JString,
    token: &JByteArray,
    attempt: i32,
    timeout_millis: i64,
) -> Result<Options> {
    let host = host.try_to_string(env)?;
    let token =
        java::bytes(env, token)?.try_into().map_err(|_| Failure::new("a token has 16 bytes"))?;
    Ok(Options {
        // Java writes the scope of an IPv6 address after a percent sign.
        host: host.split('%').next().unwrap_or_default().parse()?,
        session: Session { token, attempt: attempt.try_into()? },
        timeout: Duration::from_millis(timeout_millis.try_into()?),
    })
}

fn insert(member: Member) -> Handle {
    let link = handles::fresh();
    MEMBERS.with_borrow_mut(|members| members.insert(link, member));
    link
}

entry_points!(
    fn rdmaPorts<'local>(env: &mut Env<'local>) -> Result<JString<'local>> {
        Ok(env.new_string(rdma_devices().join("\n"))?)
    }

    fn openLink(
        env: &mut Env,
        bundle: JString,
        host: JString,
        transports: JString,
        devices: JString,
        reach: i32,
        token: JByteArray,
        attempt: i32,
        timeout_millis: i64,
        buffer: JByteBuffer,
    ) -> Result<Handle> {
        let region = java::direct_memory(env, &buffer)?;
        let memory = PinnedBuffer { region, _buffer: env.new_global_ref(buffer)? };
        let options = options(env, &host, &token, attempt, timeout_millis)?;
        let choice = UcxOptions {
            transports: java::text_or_none(env, &transports)?,
            devices: java::text_or_none(env, &devices)?,
            reach: match reach {
                1 => Reach::Rdma,
                2 => Reach::Tcp,
                _ => Reach::Host,
            },
        };
        Ok(insert(Member::over_ucx(load_ucx(env, &bundle)?, &choice, Box::new(memory), options)?))
    }

    fn openTlsLink(
        env: &mut Env,
        host: JString,
        first_port: i32,
        last_port: i32,
        token: JByteArray,
        attempt: i32,
        timeout_millis: i64,
    ) -> Result<Handle> {
        let options = options(env, &host, &token, attempt, timeout_millis)?;
        Ok(insert(Member::over_tls(first_port.try_into()?..=last_port.try_into()?, options)?))
    }

    fn linkAddress<'local>(env: &mut Env<'local>, link: Handle) -> Result<JByteArray<'local>> {
        with_member(link, |member| Ok(env.byte_array_from_slice(member.address())?))
    }

    fn connectLink<'local>(
        env: &mut Env<'local>,
        link: Handle,
        rank: i32,
        addresses: JObjectArray<JByteArray>,
        cancel: Handle,
    ) -> Result<JString<'local>> {
        let addresses = java::each(env, &addresses, java::bytes)?;
        let cancel = Cancel::clone(&*handles::get(cancel)?);
        let member = MEMBERS.with_borrow_mut(|members| members.remove(&link));
        let member = member.ok_or_else(|| handles::stale::<Member>(link))?;
        let group = member.connect(rank.try_into()?, &addresses, cancel)?;
        log::info!("rank {rank} of {} is connected over {}", group.size(), group.transport());
        let transport = env.new_string(group.transport())?;
        GROUPS.with_borrow_mut(|groups| groups.insert(link, group));
        Ok(transport)
    }

    fn finishLink(_: &mut Env, link: Handle) -> Result<()> {
        let group = GROUPS.with_borrow_mut(|groups| groups.remove(&link));
        group.ok_or_else(|| handles::stale::<Group>(link))?.finish();
        Ok(())
    }
);
