//! Damages a real package in many ways. `GARRAIA_FUZZ_ROUNDS` makes the run longer.

use std::io::{Read, Write};

use fastrand::Rng;
use flate2::Compression;
use garraia_host::text::Source;

use super::{Claims, Listing, Package, unpack};
use crate::exit::Exit;

const ARCHIVE: &[u8] = include_bytes!("../../tests/distribution/format-1/registry/cat/cat-1.0.0.tar.gz");
const LISTING: &[u8] = include_bytes!("../../tests/distribution/format-1/registry/cat/cat-1.0.0.json");
const SIGNATURE: &[u8] = include_bytes!("../../tests/distribution/format-1/registry/cat/cat-1.0.0.tar.gz.minisig");
const BLOCK: usize = 512;

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let rounds = std::env::var("GARRAIA_FUZZ_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap());
    (0..rounds).map(|seed| (seed, Rng::with_seed(seed)))
}

fn damage(bytes: &mut [u8], random: &mut Rng) {
    let telling: [&[u8]; 12] =
        [b"../", b"/", b"./", b"\\", b"\0", b"\n", b"\xff", b"7777777", b"._", b"13 path=../x\n", b"9 size=1\n", b"\""];
    let (any, at) = ([random.u8(..)], random.usize(..bytes.len()));
    let patch = if random.bool() { &any[..] } else { telling[random.usize(..telling.len())] };
    bytes[at..].iter_mut().zip(patch).for_each(|(old, new)| *old = *new);
}

/// Mends each header's checksum, or the reader would stop at the first change.
fn damage_tar(mut tar: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    let is_header = |block: &[u8]| block[257..].starts_with(b"ustar");
    let headers: Vec<_> = (0..tar.len()).step_by(BLOCK).filter(|at| is_header(&tar[*at..])).collect();
    for _ in 0..random.usize(1..4) {
        let (at, other) = (random.choice(&headers).unwrap(), *random.choice(&headers).unwrap());
        match random.u8(..6) {
            0 => damage(&mut tar[*at..][..16], random),
            1 => damage(&mut tar[at + 124..][..12], random),
            2 => tar[at + 156] = *random.choice(b"\x0001234567xgLKS").unwrap(),
            3 => tar.copy_within(other..other + 100, *at),
            4 => damage(&mut tar[at + BLOCK..][..100], random),
            _ => damage(&mut tar, random),
        }
    }
    for at in headers {
        let mut header = tar::Header::from_byte_slice(&tar[at..][..BLOCK]).clone();
        header.set_cksum();
        tar[at..][..BLOCK].copy_from_slice(header.as_bytes());
    }
    if random.u8(..10) == 0 {
        tar.truncate(random.usize(..tar.len()));
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(&tar).unwrap();
    gzip.finish().unwrap()
}

#[test]
fn a_damaged_archive_is_refused_whole_or_unpacked_inside_its_folder() {
    let mut tar = Vec::new();
    flate2::read::GzDecoder::new(ARCHIVE).read_to_end(&mut tar).unwrap();
    let mut accepted = 0;
    for (seed, mut random) in seeds() {
        let mut archive = damage_tar(tar.clone(), &mut random);
        if random.u8(..10) == 0 {
            damage(&mut archive, &mut random);
        }
        let outer = tempfile::tempdir().unwrap();
        let folder = outer.path().join("a/b/c");
        let result = unpack::unpack(&archive, &folder);
        let written: Vec<_> = walkdir::WalkDir::new(outer.path()).min_depth(1).into_iter().flatten().collect();
        match result {
            Err(error) => assert!(Exit::of(&error) == Exit::Invalid && written.is_empty(), "seed {seed}: {error:#}"),
            Ok(root) => {
                let is_inside = |path: &std::path::Path| path.starts_with(&folder) || folder.starts_with(path);
                assert!(written.iter().all(|entry| is_inside(entry.path()) && !entry.path_is_symlink()), "seed {seed}");
                accepted += usize::from(garraia_host::Bundle::open(&root).is_ok());
            }
        }
    }
    assert!(accepted > 0);
}

#[test]
fn a_damaged_listing_or_signature_never_names_another_signer() {
    let verify = |claims| Package::verify(ARCHIVE.into(), claims, None);
    let signer = verify(Claims { signature: Some(SIGNATURE.into()), ..Claims::default() }).unwrap().key;
    for (seed, mut random) in seeds() {
        let (mut listing, mut signature) = (LISTING.to_vec(), SIGNATURE.to_vec());
        [&mut listing, &mut signature].into_iter().for_each(|bytes| damage(bytes, &mut random));
        let listing = Source::from_bytes("a.json".as_ref(), &listing).ok().and_then(|text| Listing::parse(&text).ok());
        let claims = Claims { signature: random.bool().then_some(signature), listing, checksum: None };
        match verify(claims) {
            Ok(package) => assert!(package.key.is_none() || package.key == signer, "seed {seed}"),
            Err(error) => assert_eq!(Exit::of(&error), Exit::Invalid, "seed {seed}: {error:#}"),
        }
    }
}
