//! HLA federations: scripted federates and the client library over sockets.

mod edges;
mod frames;
mod library;
mod membership;
mod observing;
mod scenarios;
mod script;
