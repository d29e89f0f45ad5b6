//! HLA federations: scripted federates and the client library over sockets, and a simulation.

mod checker;
mod frames;
mod library;
mod membership;
mod observing;
mod scenarios;
mod script;
mod simulation;
