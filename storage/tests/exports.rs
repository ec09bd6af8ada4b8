//! The portable stream, whole and broken.

use std::{assert_matches, sync::LazyLock};

use bursar_storage::read_export;
use proptest::prelude::*;

use super::*;

const HEADER_BYTES: usize = 16;

/// Records 3 to 20, in several frames.
static EXPORT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    let log = Log::open(dir.path(), Options::default()).unwrap();
    for _ in 0..4 {
        let last = (0..5).map(|_| append(&log, Mark::Plain, 20)).max().unwrap();
        block_on(log.committed(last));
    }
    let mut export = Vec::new();
    assert_eq!(log.export(3, &mut export).unwrap().records, 18);
    export
});

fn read(bytes: &[u8]) -> (Vec<Seq>, Scanned) {
    numbers(|visit| read_export(bytes, visit))
}

#[test]
fn an_export_holds_the_records_from_where_it_was_asked_to_start() {
    assert_eq!(read(&EXPORT), (Vec::from_iter(3..=20), Scanned { records: 18, damage: Vec::new() }));
}

#[test]
fn an_export_that_is_cut_or_altered_anywhere_reads_up_to_there_and_says_so() {
    for at in HEADER_BYTES..EXPORT.len() {
        let mut altered = EXPORT.clone();
        altered[at] ^= 0x40;
        for broken in [&EXPORT[..at], &altered] {
            let (seen, scanned) = read(broken);
            assert_eq!(seen, Vec::from_iter(3..3 + seen.len() as u64));
            let [damage] = &scanned.damage[..] else { panic!("byte {at}: {scanned:?}") };
            let offset: usize = damage.cause.split(' ').nth(1).unwrap().parse().unwrap();
            assert!(offset <= at && seen.last().is_none_or(|last| damage.at == last + 1), "byte {at}: {damage}");
        }
    }
    assert_eq!(read(&EXPORT[..EXPORT.len() - 1]).0.len(), 18);
}

#[test]
fn other_files_and_newer_versions_are_refused() {
    let refusal = |bytes: &[u8]| read_export(bytes, |_, _| ControlFlow::Continue(())).unwrap_err();
    assert_matches!(refusal(b""), Error::NotAnExport);
    assert_matches!(refusal(b"apiVersion: v1\nkind: Secret\n"), Error::NotAnExport);
    assert_matches!(refusal(&[&EXPORT[..12], &[9, 0, 0, 0]].concat()), Error::NewerFormat(9));
}

#[test]
fn a_frame_that_claims_a_huge_size_is_refused_before_it_is_read() {
    let endless = std::io::Read::chain(&EXPORT[..HEADER_BYTES], std::io::repeat(0x7F));
    assert!(numbers(|visit| read_export(endless, visit)).1.damage[0].cause.contains("impossible length"));
}

proptest! {
    /// Bytes 251 to 253 announce a wider integer, so headers often claim huge numbers.
    #[test]
    fn garbage_under_a_valid_checksum_is_damage(body in prop::collection::vec(prop_oneof![0..3u8, 251..254u8, any::<u8>()], 0..60)) {
        let prefix = [(body.len() as u32).to_le_bytes(), crc32fast::hash(&body).to_le_bytes()].concat();
        let (seen, scanned) = read(&[&EXPORT[..HEADER_BYTES], &prefix, &body].concat());
        prop_assert!(seen.is_empty() && !scanned.damage.is_empty());
    }
}
