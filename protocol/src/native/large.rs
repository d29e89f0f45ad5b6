//! Frames that take several reads, whose payload must not be copied.

use std::ops::Range;

use serde::Deserialize;

use super::{LENGTH_SIZE, decode};
use crate::Tag;
use crate::hla::{Request, Time};

/// The size of the frame that `bytes` begin, with its length field.
pub fn frame_size(bytes: &[u8]) -> Option<usize> {
    Some((u32::from_le_bytes(*bytes.first_chunk()?) as usize).saturating_add(LENGTH_SIZE))
}

/// The port of a frame that has only begun to arrive, if it has the form `{"name": [port, ...]}` as a `send` does.
pub fn peek_port(frame: &[u8]) -> Option<&str> {
    let mut body = frame.get(LENGTH_SIZE..)?;
    rmp::decode::read_map_len(&mut body).ok()?;
    let (_name, mut fields) = rmp::decode::read_str_from_slice(body).ok()?;
    rmp::decode::read_array_len(&mut fields).ok()?;
    let (port, _) = rmp::decode::read_str_from_slice(fields).ok()?;
    Some(port)
}

/// If `frame` begins a `message`: its input, its tag, and where its payload lies in the frame.
pub fn peek_message(frame: &[u8]) -> Option<(u16, Tag, Range<usize>)> {
    let mut body = frame.get(LENGTH_SIZE..)?;
    let entries = rmp::decode::read_map_len(&mut body).ok()?;
    let (name, mut fields) = rmp::decode::read_str_from_slice(body).ok()?;
    if (entries, name, rmp::decode::read_array_len(&mut fields).ok()?) != (1, "message", 3) {
        return None;
    }
    let input = rmp::decode::read_int(&mut fields).ok()?;
    let tag = rmp_serde::from_read(&mut fields).ok()?;
    let length = rmp::decode::read_bin_len(&mut fields).ok()? as usize;
    let start = frame.len() - fields.len();
    (start + length == frame_size(frame)?).then_some((input, tag, start..start + length))
}

/// If the whole `frame` is an HLA `send`, makes that request, with the frame's own buffer as its payload.
pub fn take_hla_send(frame: &mut Vec<u8>) -> Option<Request> {
    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Frame<'a> {
        #[serde(borrow)]
        Hla(BorrowedRequest<'a>),
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum BorrowedRequest<'a> {
        Send {
            topic: String,
            time: Option<Time>,
            #[serde(with = "serde_bytes")]
            payload: &'a [u8],
        },
    }

    let (Frame::Hla(BorrowedRequest::Send { topic, time, payload }), _) = decode(frame, usize::MAX).ok()??;
    let start = payload.as_ptr().addr() - frame.as_ptr().addr();
    let end = start + payload.len();
    // A queued payload is charged by its length, so it must not keep a much larger buffer.
    let fills_frame = payload.len() >= frame.len() / 2;
    let mut payload = std::mem::take(frame);
    payload.truncate(end);
    payload.drain(..start);
    if !fills_frame {
        payload.shrink_to_fit();
    }
    Some(Request::Send { topic, time, payload })
}
