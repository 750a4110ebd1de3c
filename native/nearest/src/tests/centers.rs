//! Saving centers, which cross the network, and telling them apart.

use fastrand::Rng;
use firesteel_blocks::Row;

use super::cases::centers_of;
use crate::centers::Centers;

#[test]
fn saved_centers_come_back_and_damaged_ones_are_refused_or_whole() {
    let mut random = Rng::with_seed(1);
    for sparse in [false, true] {
        let centers =
            centers_of(&[vec![1.0, 0.0, 2.0], vec![0.0; 3], vec![-0.0, 3.0, 0.0]], sparse);
        let (bytes, mut refused) = (postcard::to_stdvec(&centers).unwrap(), 0);
        assert_eq!(postcard::from_bytes::<Centers>(&bytes).unwrap(), centers);
        for _ in 0..2000 {
            let mut damaged = bytes.clone();
            damaged[random.usize(..bytes.len())] = random.u8(..12);
            match postcard::from_bytes::<Centers>(&damaged) {
                Ok(read) => (0..read.len())
                    .for_each(|at| assert_eq!(read.to_dense(at).unwrap().len(), read.columns())),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0);
    }
}

#[test]
fn repeats_go_and_the_first_of_each_keeps_its_place_and_its_flag() {
    let rows =
        [[1.0, 0.0], [1.0, 0.0], [0.0, 0.0], [2.0, 3.0], [0.0, 0.0], [-0.0, 0.0], [2.0, 3.0]];
    for sparse in [false, true] {
        let of = |chosen: &[usize]| {
            let mut centers = Centers::empty(2, sparse);
            for &at in chosen {
                centers.push_measured(Row::F64(&rows[at]), [1, 3, 6].contains(&at)).unwrap();
            }
            centers
        };
        let mut centers = of(&[0, 1, 2, 3, 4, 5, 6]);
        centers.keep_distinct().unwrap();
        assert_eq!(centers, of(&[0, 2, 3, 5]));
        assert_eq!(centers.digest(2), of(&[1, 4]).digest(2));
        assert_ne!(centers.digest(2), of(&[0, 5]).digest(2));
    }
}
