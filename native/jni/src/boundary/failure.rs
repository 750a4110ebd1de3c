//! Turns the errors of all crates into Java exceptions.

use std::error::Error;

use firesteel_blocks::Problem;
use firesteel_scan::Refusal;
use jni::errors::JniError;
use jni::objects::{JString, JThrowable};
use jni::{Env, jni_str};

use super::types::java_class;

java_class!(NativeException(message: JString) = "firesteel/jni/NativeException");
java_class!(
    OverBudgetException(problem: JString, enough: i64) = "firesteel/jni/OverBudgetException"
);
java_class!(LinkException(message: JString, peer: i32) = "firesteel/jni/LinkException");
java_class!(
    BadRowException(problem: JString, row: i64, kind: i32) = "firesteel/jni/BadRowException"
);

/// Says why a call failed, and which exception that becomes.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// Becomes a `NativeException`. A lack of native memory is among these.
    Native(String),
    /// Becomes an `OverBudgetException`.
    OverBudget { problem: String, enough: u64 },
    /// Becomes a `BadRowException`.
    BadRow { problem: Problem, row: u64 },
    /// Becomes a `LinkException`.
    Link { message: String, peer: Option<usize> },
    /// Becomes a `CancellationException`.
    Cancelled,
    /// Becomes an `OutOfMemoryError`, because the JVM's heap has no room for a result.
    HeapIsFull,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Native(message.into())
    }

    /// Leaves the exception pending in the JVM.
    pub fn throw(self, env: &mut Env) -> jni::errors::Result<()> {
        let exception = match self {
            Self::Native(message) => {
                let message = env.new_string(message)?;
                NativeException::new(env, message)?.0
            }
            Self::OverBudget { problem, enough } => {
                let message = env.new_string(problem)?;
                OverBudgetException::new(env, message, enough as i64)?.0
            }
            Self::BadRow { problem, row } => {
                let message = env.new_string(problem.to_string())?;
                BadRowException::new(env, message, row as i64, kind_of(problem))?.0
            }
            Self::Link { message, peer } => {
                let message = env.new_string(message)?;
                LinkException::new(env, message, peer.map_or(-1, |rank| rank as i32))?.0
            }
            Self::Cancelled => {
                let class = jni_str!("java/util/concurrent/CancellationException");
                return env.throw_new(class, jni_str!("cancelled"));
            }
            Self::HeapIsFull => {
                let class = jni_str!("java/lang/OutOfMemoryError");
                return env.throw_new(class, jni_str!("Java heap space"));
            }
        };
        let exception = env.cast_local::<JThrowable>(exception)?;
        env.throw(exception)
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        let error: &(dyn Error + 'static) = &error;
        if let Some(jni::errors::Error::JniCall(JniError::NoMemory)) = error.downcast_ref() {
            return Self::HeapIsFull;
        }
        let wrapped = error.downcast_ref().and_then(std::io::Error::get_ref);
        let first = wrapped.map_or(error, |wrapped| wrapped as &(dyn Error + 'static));
        let mut causes = std::iter::successors(Some(first), |&error| error.source());
        if let Some(&Refusal { enough, .. }) = causes.clone().find_map(|it| it.downcast_ref()) {
            return Self::OverBudget { problem: message, enough };
        }
        match causes.find_map(|cause| cause.downcast_ref()) {
            Some(&firesteel_blocks::Error::BadRow { row, problem }) => {
                return Self::BadRow { problem, row };
            }
            Some(firesteel_blocks::Error::Spill { .. }) => {
                message += ". Free some of that disk, or raise spark.firesteel.memory";
            }
            _ => {}
        }
        match error.downcast_ref() {
            Some(firesteel_collective::Error::Cancelled) => Self::Cancelled,
            Some(firesteel_collective::Error::Setup(_)) => Self::Link { message, peer: None },
            Some(&firesteel_collective::Error::Peer { rank, .. }) => {
                Self::Link { message, peer: Some(rank) }
            }
            _ => Self::Native(message),
        }
    }
}

/// Returns the constant of the Scala object `BadRowException` that stands for `problem`.
fn kind_of(problem: Problem) -> i32 {
    const FEATURES: i32 = 0;
    const WEIGHT: i32 = 1;
    const ZERO_VECTOR: i32 = 2;
    match problem {
        Problem::NotFinite { .. }
        | Problem::BadIndices
        | Problem::Ragged { .. }
        | Problem::TooWide(_) => FEATURES,
        Problem::NanWeight | Problem::WeightOutOfRange(_) => WEIGHT,
        Problem::NoDirection => ZERO_VECTOR,
    }
}
