//! End-to-end tests of the real binary, in one test program so that they link once.

mod access;
mod bad_input;
mod browser;
mod builds;
mod cli;
mod flow;
mod gate;
mod gateway;
mod landing;
mod login;
mod promises;
mod recovery;
mod repositories;
mod sandbox;
