//! A run in a real terminal, which tmux provides.

use std::{
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::Command,
};

use super::*;

/// Pushes a line into its terminal's input, with TIOCSTI, as an agent's last act.
const TYPES_AHEAD: &str = r#"perl -e 'ioctl(STDIN, 0x5412, $_) for split //, "echo injected-\$((1+1))\n"'"#;

/// A shell of the operator's, in a tmux server of its own.
struct Terminal<'a>(&'a Desk);

#[test]
fn an_agent_has_a_working_terminal_of_its_own() {
    is_a_working_terminal(&Desk::new(Installation::default()));
}

#[test]
fn closing_the_terminal_takes_a_last_snapshot() {
    let desk = Desk::new(Installation::default());
    let tokens = desk.daemon.admin.items("/tokens");
    desk.put("agent", "#!/bin/sh\ntrap 'echo last > c.md; exit' HUP; echo ready; sleep 200 & wait");
    let terminal = Terminal::open(&desk);
    terminal.enter("exec $RUN ./agent");
    terminal.shows("ready");
    drop(terminal);
    eventually("the token's end", || (desk.daemon.admin.items("/tokens") == tokens).then_some(()));
    assert_eq!(desk.file("c.md").unwrap(), "last\n");
}

pub fn is_a_working_terminal(desk: &Desk) {
    let terminal = Terminal::open(desk);
    terminal.enter(
        "before=$(stty -g); $RUN bash --norc; echo status=$?; [ $before = $(stty -g) ] && echo same-$TERM",
    );
    terminal.shows("bash-");
    terminal.enter("echo $(tty) $(ls /dev/pts) $(stty size) $TERM > /dev/tty");
    terminal.shows("/dev/pts/0 0 ptmx 50 200 screen");

    terminal.tmux(&["resize-window", "-x", "180", "-y", "45"]);
    terminal.enter("until [ \"$(stty size)\" = '45 180' ]; do sleep 0.05; done; echo resized-$?");
    terminal.shows("resized-0");
    terminal.enter(r#"perl -le 'print "sleeping-$?"; sleep 200'"#);
    terminal.shows("sleeping-0");
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.enter("echo interrupted-$?; script -qc tty /dev/null; echo nested-$?");
    // Until `script` has ended, it would take the next line.
    assert_has(&terminal.shows("nested-0"), &["interrupted-130", "/dev/pts/1"]);

    terminal.enter(
        r#"echo edited > terminal.md; curl -s --noproxy '' "$ANTEROOM_MCP_URL" > /dev/null; echo done-$?"#,
    );
    assert!(!terminal.shows("done-0").contains("refused"));
    terminal.enter(&format!(r"{TYPES_AHEAD}; printf '\e[?1049h\e[?25l\e[?1000h\e[c'; stty raw; exit 5"));
    let screen = terminal.shows("same-screen");
    assert_has(&screen, &["status=5", "refused: 127.0.0.1:7420", "\nReview: http"]);
    let modes = terminal.tmux(&["display-message", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}"]);
    assert_eq!(modes, "0 1 0");
    assert_eq!(desk.file("terminal.md").unwrap(), "edited\n");

    // With no terminal of its own it cannot drive ours, and Ctrl-C reaches it all the same.
    terminal.enter(r#"$RUN perl -e '$| = 1; print "\e[2J\n"; sleep 200' < /dev/null; echo piped=$?"#);
    terminal.shows("\\u001b[2J");
    terminal.tmux(&["send-keys", "C-c"]);
    assert!(!terminal.shows("piped=130").contains("injected-2"));
}

impl<'a> Terminal<'a> {
    fn open(desk: &'a Desk) -> Self {
        let terminal = Self(desk);
        desk.put("tmux.conf", "set -g default-terminal screen\nset -g status off\n");
        terminal.tmux(&["-f", "tmux.conf", "new-session", "-d", "-x", "200", "-y", "50", "sh"]);
        terminal
    }

    fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", &format!("{line}\r")]);
    }

    /// Waits for `text`, and gives all that has been shown.
    #[track_caller]
    fn shows(&self, text: &str) -> String {
        eventually(text, || Some(self.screen()).filter(|screen| screen.contains(text)))
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        Ran::of(self.command().args(arguments), "").ok()
    }

    /// As the operator, with `$RUN` for all that comes before the agent's command.
    fn command(&self) -> Command {
        let Self(desk) = self;
        let (anteroom, owner) = (desk.daemon.command(&[]), desk.home().metadata().unwrap());
        let mut tmux = Command::new("tmux");
        tmux.arg("-S")
            .arg(desk.home().join("tmux"))
            .current_dir(desk.home())
            .uid(owner.uid())
            .gid(owner.gid());
        tmux.env_clear().envs(anteroom.get_envs().filter_map(|(name, value)| Some((name, value?))));
        tmux.env("PATH", std::env::var("PATH").unwrap()).env("LANG", "C.UTF-8").env("SHELL", "/bin/sh");
        tmux.env("RUN", format!("{} run --job {} --", anteroom.get_program().display(), desk.job.id));
        tmux
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = self.command().args(["capture-pane", "-p"]).output();
            eprintln!(
                "{}",
                screen.map(|screen| String::from_utf8_lossy_owned(screen.stdout)).unwrap_or_default()
            );
        }
        let _ = self.command().arg("kill-server").status();
    }
}
