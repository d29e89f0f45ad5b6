//! Starts a Tagline RTI inside the calling process.
