use std::fs::File;
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::os::unix::fs::FileExt;
use std::task::Poll;

use fastrand::Rng;
use tokio::io::{AsyncWriteExt, ReadBuf};
use tokio::net::UnixStream;

use crate::handover::{fetch_file, split};
use crate::mapping::Mapping;
use crate::{Corrupt, Key, Offer, SharedStream, attach};

const RING_SIZE: usize = 1 << 12;

fn run<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap().block_on(test)
}

fn new_key() -> Key {
    let mut key = Key::default();
    fastrand::fill(&mut key);
    key[..4].copy_from_slice(&std::process::id().to_le_bytes());
    key
}

async fn pair() -> (SharedStream, SharedStream) {
    let key = new_key();
    let server = tokio::spawn(Offer::new(&key).unwrap().accept(RING_SIZE));
    let client = attach(&key).await.unwrap();
    (server.await.unwrap().unwrap(), client)
}

/// A server's end, and the raw means of its client.
async fn server_and_raw_client() -> (SharedStream, UnixStream, File) {
    let key = new_key();
    let server = tokio::spawn(Offer::new(&key).unwrap().accept(RING_SIZE));
    let (mut socket, file) = fetch_file(&key).await.unwrap();
    socket.write_u8(0).await.unwrap();
    (server.await.unwrap().unwrap(), socket, file.into())
}

async fn until_ready<T>(stream: &mut SharedStream, mut attempt: impl FnMut(&mut SharedStream) -> Poll<T>) -> T {
    poll_fn(|task| {
        let outcome = attempt(stream);
        if outcome.is_pending() {
            stream.sleep(task);
        }
        outcome
    })
    .await
}

async fn write_all(stream: &mut SharedStream, mut bytes: &[u8], rng: &mut Rng) -> io::Result<()> {
    while !bytes.is_empty() {
        let piece = &bytes[..rng.usize(1..3 * RING_SIZE).min(bytes.len())];
        let (first, second) = piece.split_at(rng.usize(..=piece.len()));
        let slices = [IoSlice::new(first), IoSlice::new(second)];
        bytes = &bytes[until_ready(stream, |stream| stream.try_write(&slices)).await?..];
    }
    Ok(())
}

async fn read_to_end(stream: &mut SharedStream, rng: &mut Rng) -> io::Result<Vec<u8>> {
    let mut all = Vec::new();
    loop {
        let mut space = vec![0; rng.usize(1..2 * RING_SIZE)];
        let mut into = ReadBuf::new(&mut space);
        until_ready(stream, |stream| stream.try_read(&mut into)).await?;
        if into.filled().is_empty() {
            return Ok(all);
        }
        all.extend_from_slice(into.filled());
    }
}

#[test]
fn bytes_arrive_in_order_between_threads_in_pieces_of_any_size() {
    let mut sent = vec![0; 3 << 20];
    Rng::with_seed(1).fill(&mut sent);
    let key = new_key();
    std::thread::scope(|scope| {
        run(async {
            let offer = Offer::new(&key).unwrap();
            scope.spawn(|| {
                run(async {
                    let (mut client, mut rng) = (attach(&key).await.unwrap(), Rng::with_seed(2));
                    write_all(&mut client, &sent, &mut rng).await.unwrap();
                    client.close();
                    assert!(read_to_end(&mut client, &mut rng).await.unwrap() == sent);
                })
            });
            let (mut server, mut rng) = (offer.accept(RING_SIZE).await.unwrap(), Rng::with_seed(3));
            let received = read_to_end(&mut server, &mut rng).await.unwrap();
            write_all(&mut server, &received, &mut rng).await.unwrap();
        })
    });
}

#[test]
fn what_a_peer_wrote_outlasts_it_and_a_write_to_it_fails() {
    run(async {
        let ((mut server, mut client), mut rng) = (pair().await, Rng::with_seed(1));
        write_all(&mut client, b"last words", &mut rng).await.unwrap();
        drop(client);
        let error = write_all(&mut server, &[0; 2 * RING_SIZE], &mut rng).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
        assert_eq!(read_to_end(&mut server, &mut rng).await.unwrap(), b"last words");
    });
}

#[test]
fn a_wrong_token_gets_no_memory() {
    run(async {
        let key = new_key();
        let server = tokio::spawn(Offer::new(&key).unwrap().accept(RING_SIZE));
        let mut wrong = key;
        wrong[31] ^= 1;
        assert!(fetch_file(&wrong).await.is_err());
        assert_eq!(server.await.unwrap().err().unwrap().kind(), ErrorKind::PermissionDenied);
    });
}

#[test]
fn a_silent_stranger_can_neither_take_the_name_nor_make_the_client_wait() {
    run(async {
        let key = new_key();
        let mut server = Box::pin(Offer::new(&key).unwrap().accept(RING_SIZE));
        let _stranger = std::os::unix::net::UnixStream::connect_addr(&split(&key).unwrap().0).unwrap();
        for _ in 0..3 {
            assert!(poll_fn(|task| Poll::Ready(server.as_mut().poll(task))).await.is_pending());
            tokio::task::yield_now().await;
        }
        assert_eq!(Offer::new(&key).err().unwrap().kind(), ErrorKind::AddrInUse);
        let server = tokio::spawn(server);
        assert!(attach(&key).await.is_err());
        assert!(server.await.unwrap().is_err());
    });
}

#[test]
fn the_client_cannot_change_the_size() {
    run(async {
        let (_server, _socket, file) = server_and_raw_client().await;
        for size in [0, 1 << 30] {
            assert_eq!(file.set_len(size).unwrap_err().kind(), ErrorKind::PermissionDenied);
        }
    });
}

#[test]
fn a_file_that_could_shrink_is_not_mapped() {
    let file = File::from(rustix::fs::memfd_create("unsealed", rustix::fs::MemfdFlags::ALLOW_SEALING).unwrap());
    file.set_len(Mapping::file_size(RING_SIZE) as u64).unwrap();
    assert!(Mapping::new(&file).err().unwrap().to_string().contains("not sealed"));
}

#[test]
fn rubbish_in_the_memory_is_an_error_or_at_most_a_ring_of_bytes() {
    let mut errors = 0;
    for seed in 0..300 {
        run(async {
            let ((mut server, _socket, file), mut rng) = (server_and_raw_client().await, Rng::with_seed(seed));
            for _ in 0..20 {
                let word = if rng.bool() { rng.u64(..2 * RING_SIZE as u64) } else { rng.u64(..) };
                file.write_all_at(&word.to_ne_bytes(), 8 * rng.u64(..64)).unwrap();
                let mut space = [0; 2 * RING_SIZE];
                let mut into = ReadBuf::new(&mut space);
                let read = server.try_read(&mut into).map_ok(|()| into.filled().len());
                for outcome in [read, server.try_write(&[IoSlice::new(&[1; RING_SIZE / 3])])] {
                    match outcome {
                        Poll::Ready(Ok(bytes)) => assert!(bytes <= RING_SIZE),
                        Poll::Ready(Err(error)) => errors += usize::from(error.downcast::<Corrupt>().is_ok()),
                        Poll::Pending => {}
                    }
                }
            }
        });
    }
    assert!(errors > 0);
}
