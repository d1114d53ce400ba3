//! A stretch of network on loopback that a test can break and mend.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex},
    thread,
};

pub struct Relay {
    pub port: u16,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    server: Option<u16>,
    fault: Option<Fault>,
    /// Text, and how many more times a client may send it before the relay breaks.
    fuse: Option<(&'static str, usize)>,
    ends: Vec<TcpStream>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Broken,
    Silent,
}

impl Default for Relay {
    fn default() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = Arc::downgrade(&relay.shared);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(shared) = shared.upgrade() else { return };
                let mut state = shared.0.lock().unwrap();
                let port = state.server.filter(|_| state.fault != Some(Fault::Broken));
                let Some(Ok(server)) = port.map(|port| TcpStream::connect(("127.0.0.1", port))) else {
                    continue;
                };
                for (from, to, is_client) in [(&client, &server, true), (&server, &client, false)] {
                    from.set_nodelay(true).unwrap();
                    state.ends.push(from.try_clone().unwrap());
                    let (from, to, shared) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    thread::spawn(move || carry(from, to, is_client, &shared));
                }
            }
        });
        relay
    }
}

impl Relay {
    pub fn to(port: u16) -> Self {
        let relay = Self::default();
        relay.lead_to(port);
        relay
    }

    pub fn lead_to(&self, port: u16) {
        self.shared.0.lock().unwrap().server = Some(port);
    }

    /// Ends every connection, and each new one, as a server that has died does.
    pub fn cut(&self) {
        self.set(Some(Fault::Broken));
    }

    /// Passes nothing on and tells neither side, as a pulled cable does.
    pub fn silence(&self) {
        self.set(Some(Fault::Silent));
    }

    pub fn mend(&self) {
        self.set(None);
    }

    /// Mends a cut, lets `text` through `times` times, and cuts before the server can answer the last.
    pub fn cut_after(&self, text: &'static str, times: usize) {
        let mut state = self.shared.0.lock().unwrap();
        (state.fault, state.fuse) = (None, Some((text, times)));
    }

    fn set(&self, fault: Option<Fault>) {
        self.shared.0.lock().unwrap().enter(fault);
        self.shared.1.notify_all();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
    }
}

impl State {
    fn enter(&mut self, fault: Option<Fault>) {
        (self.fault, self.fuse) = (fault, None);
        if fault == Some(Fault::Broken) {
            self.ends.drain(..).for_each(|end| drop(end.shutdown(Shutdown::Both)));
        }
    }

    fn burns(&mut self, sent: &[u8]) -> bool {
        let Some((text, times)) = &mut self.fuse else { return false };
        *times -= usize::from(sent.windows(text.len()).any(|part| part == text.as_bytes()));
        *times == 0
    }
}

fn carry(
    mut from: TcpStream,
    mut to: TcpStream,
    is_client: bool,
    (state, changed): &(Mutex<State>, Condvar),
) {
    let mut buffer = [0; 1 << 14];
    loop {
        let read = from.read(&mut buffer).unwrap_or(0);
        let mut state =
            changed.wait_while(state.lock().unwrap(), |it| it.fault == Some(Fault::Silent)).unwrap();
        if is_client && state.burns(&buffer[..read]) {
            to.write_all(&buffer[..read]).unwrap();
            return state.enter(Some(Fault::Broken));
        }
        drop(state);
        if read == 0 || to.write_all(&buffer[..read]).is_err() {
            return drop(to.shutdown(Shutdown::Both));
        }
    }
}
