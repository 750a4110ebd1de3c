//! Memory that one thread lends to one search after another.

use std::any::Any;

/// Holds whatever buffers the last search left, so that the next one need not allocate them again.
#[derive(Default)]
pub struct Scratch(Option<Box<dyn Any + Send>>);

impl Scratch {
    /// Returns the buffers of type `T`, which replace those of any other type.
    pub fn get<T: Any + Default + Send>(&mut self) -> &mut T {
        self.0.take_if(|held| !held.is::<T>());
        let held = self.0.get_or_insert_with(|| Box::new(T::default()));
        held.downcast_mut().expect("any other type has been dropped")
    }
}
