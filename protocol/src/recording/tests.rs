use proptest::prelude::*;

use super::*;
use crate::{FederateId, Kind, Record, RecordedEnd, Tag};

fn any_record() -> impl Strategy<Value = Record> {
    let kind = (0..=96u8).prop_map(|code| Kind::from_code(code).unwrap_or(Kind::Net));
    let finite = (i64::MIN + 1..i64::MAX, any::<u32>()).prop_map(|(time, step)| Tag::new(time, step));
    let tag = prop_oneof![Just(Tag::NEVER), Just(Tag::FOREVER), finite];
    (kind, tag, any::<(Option<u16>, Option<(u16, u16, u32)>, i64)>()).prop_map(|(kind, tag, (id, route, wall_ns))| {
        let (peer, port, bytes) =
            route.map_or((None, 0, 0), |(peer, port, bytes)| (Some(FederateId(peer)), port, bytes));
        Record { kind, federate: id.map(FederateId), tag, peer, port, bytes, wall_ns }
    })
}

/// Series of up to four records, each of which has a tag so much later than the one before.
fn any_series() -> impl Strategy<Value = Vec<Record>> {
    let series = (any_record(), prop_oneof![Just(0), any::<i64>()], 1..=4i64).prop_map(|(first, stride_ns, length)| {
        let stride_ns = if first.tag.is_finite() { stride_ns } else { 0 };
        let time_ns = |place: i64| first.tag.time_ns().wrapping_add(stride_ns.wrapping_mul(place));
        Vec::from_iter(
            (0..length).map(|place| Record { tag: Tag::new(time_ns(place), first.tag.microstep()), ..first }),
        )
    });
    prop::collection::vec(series, 0..8).prop_map(|series| series.concat())
}

fn read(bytes: &[u8]) -> Result<(Header, Vec<Record>, bool), ReadError> {
    let mut reader = Reader::new(bytes)?;
    let records = std::iter::from_fn(|| reader.next_record().transpose()).collect::<Result<_, _>>()?;
    Ok((reader.header().clone(), records, reader.is_whole()))
}

#[test]
fn the_longest_end_of_a_run_is_read_back_and_a_cut_one_is_left_out() {
    let header = Header { federates: 2, names: Vec::new(), origin_ns: 7, unit: TimeUnit::Nanoseconds };
    let mut encoder = Encoder::new(&header);
    encoder.port(FederateId(1), 3, FederateId(0), "torque");
    let explanation = vec![format!("a\n{}", "ü".repeat(LONGEST_SENTENCE)); MOST_SENTENCES + 1];
    encoder.run_end(&RecordedEnd { verdict: "failed".into(), reached: Tag::new(5, 1), explanation });
    encoder.end();
    let read_to_end = |bytes: &[u8]| {
        let mut reader = Reader::new(bytes).unwrap();
        assert_eq!(reader.next_record().unwrap(), None);
        assert_eq!(reader.port_names()[&(FederateId(1), 3)], "torque");
        reader.run_end().cloned()
    };
    let explanation = vec![format!("a {}", "ü".repeat(LONGEST_SENTENCE / 2 - 1)); MOST_SENTENCES];
    let expected = RecordedEnd { verdict: "failed".into(), reached: Tag::new(5, 1), explanation };
    assert_eq!(read_to_end(encoder.bytes()), Some(expected));
    assert_eq!(read_to_end(&encoder.bytes()[..1000]), None);
}

#[test]
fn a_periodic_signal_takes_one_byte_and_any_change_in_it_is_kept() {
    let header = Header { federates: 2, names: Vec::new(), origin_ns: 7, unit: TimeUnit::Nanoseconds };
    let net = |step: i64| Record::new(Kind::Net, Some(FederateId(0)), Tag::at(1000 * step));
    let message = |step| Record { kind: Kind::MessageIn, peer: Some(FederateId(1)), port: 2, bytes: 3, ..net(step) };
    for changed in [
        message(11),
        Record { tag: Tag::new(10_000, 1), ..message(10) },
        Record { federate: None, ..message(10) },
        Record { peer: Some(FederateId(0)), ..message(10) },
        Record { port: 0, ..message(10) },
        Record { bytes: 4, ..message(10) },
        Record { wall_ns: 1, ..message(10) },
    ] {
        let mut records = Vec::from_iter((0..10).flat_map(|step| [net(step), message(step)]));
        records.extend([changed, net(10), message(11)]);
        let mut encoder = Encoder::new(&header);
        encoder.extend(&records[..4]);
        let first_repeat = encoder.bytes().len();
        encoder.extend(&records[4..]);
        assert_eq!(encoder.bytes()[first_repeat..][..16], [1, 3].repeat(8));
        assert_eq!(read(encoder.bytes()).unwrap().1, records);
        // Neither a zero nor the repeat of a kind that has not come yet is a record.
        for damage in [0, 2] {
            encoder.bytes()[first_repeat] = damage;
            assert!(matches!(read(encoder.bytes()), Err(ReadError::Damaged(at)) if at == first_repeat as u64));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_recording_cut_anywhere_gives_its_whole_records(
        records in any_series(),
        origin_ns: i64,
        damage: (prop::sample::Index, u8),
    ) {
        let header = Header { federates: 3, names: vec!["a".into(), "ü".into()], origin_ns, unit: TimeUnit::Nanoseconds };
        let mut encoder = Encoder::new(&header);
        let header_length = encoder.bytes().len();
        let ends: Vec<_> = records.iter().map(|record| (encoder.extend(&[*record]), encoder.bytes().len()).1).collect();
        encoder.end();
        let bytes = encoder.bytes();
        for cut in 1..header_length {
            prop_assert!(matches!(read(&bytes[..cut]), Err(ReadError::CutHeader)));
        }
        for cut in header_length..=bytes.len() {
            let whole = records[..ends.partition_point(|&end| end <= cut)].to_vec();
            prop_assert_eq!(read(&bytes[..cut]).unwrap(), (header.clone(), whole, cut == bytes.len()));
        }
        // Damage may go unnoticed, but must not panic.
        *damage.0.get_mut(bytes) = damage.1;
        drop(read(bytes));
    }
}
