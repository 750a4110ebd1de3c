//! The JVM loads this library. It only translates: the work is done by the other crates, all of
//! which it may use.
//!
//! | Module | Job |
//! |---|---|
//! | `algorithms` | one file for each algorithm, with the entry points of its own Scala class |
//! | `doctor` | `firesteel.jni.DoctorLibrary`: facts about this host, and a timed all-reduce |
//! | `library` | `firesteel.jni.Library`: loading rows, and running the rounds of any plan |
//! | `boundary` | declaring entry points; errors, objects and values on their way to the JVM |
//!
//! Each module uses only those below it.

mod algorithms;
mod boundary;
mod doctor;
mod library;
