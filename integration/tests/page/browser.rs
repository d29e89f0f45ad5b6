//! Drives headless Chromium over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;
use std::{env, fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{ID, PATIENCE};

pub const DESKTOP: (u32, u32) = (1280, 800);
pub const PHONE: (u32, u32) = (390, 844);

/// One tab. An error in its scripts fails the test.
pub struct Browser {
    chromium: Child,
    messages: Receiver<Value>,
    last_id: u64,
    session: Option<Value>,
    /// Otherwise "no answer" is put down to a loaded machine, and waited out.
    pub expects_silence: bool,
    _profile: TempDir,
}

impl Browser {
    /// Chromium can reach no other host.
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        // It reads commands from descriptor 3, and answers on 4.
        command.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]);
        command.args(["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run"]);
        command.args(["--disable-sync", "--disable-background-networking", "--disable-component-update"]);
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        let mut chromium = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(chromium.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            output
                .split(0)
                .map_while(Result::ok)
                .try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });
        let mut browser =
            Self { chromium, messages, last_id: 0, session: None, expects_silence: false, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}));
        browser.session = Some(attached["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser.resize(DESKTOP);
        browser
    }

    /// Returns once the page shows a status.
    #[track_caller]
    pub fn open(&mut self, address: impl std::fmt::Display) {
        self.call("Page.navigate", json!({"url": format!("http://{address}")}));
        self.await_true("document.querySelector('#rows tr')");
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.chromium.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            // Chromium is slow to start on a loaded machine.
            let mut message = self.messages.recv_timeout(6 * PATIENCE).expect("chromium is on PATH, and answers");
            assert!(message["method"] != "Runtime.exceptionThrown" && message["error"].is_null(), "{message}");
            if message["id"] == self.last_id {
                return message["result"].take();
            }
        }
    }

    #[track_caller]
    pub fn evaluate(&mut self, script: &str) -> Value {
        let parameters = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", parameters);
        assert!(answer["exceptionDetails"].is_null(), "{answer}");
        answer["result"]["value"].take()
    }

    #[track_caller]
    pub fn await_true(&mut self, condition: &str) {
        let deadline = Instant::now() + 3 * PATIENCE;
        while self.evaluate(&format!("Boolean({condition})")) != true {
            assert!(Instant::now() < deadline, "never {condition}:\n{}", self.evaluate("document.body.innerText"));
            self.await_frame();
        }
    }

    #[track_caller]
    pub fn await_text(&mut self, selector: &str, text: &str) {
        self.await_true(&format!("document.querySelector({})?.innerText.includes({})", json!(selector), json!(text)));
    }

    /// Returns when the page has shown a further answer of the RTI.
    pub fn await_refresh(&mut self) {
        let uptime = "document.querySelector('#figures div:last-child dd').textContent";
        let before = self.evaluate(uptime);
        self.await_true(&format!("{uptime} !== {before}"));
    }

    /// The visible text of all elements that match, one to a line.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let texts = format!("[...document.querySelectorAll({})].map((it) => it.innerText)", json!(selector));
        let is_ready = format!("{} || stage.textContent !== 'no answer'", self.expects_silence);
        self.await_true(&format!("({is_ready}) && (window.texts = {texts})"));
        let text = self.evaluate("texts.join('\\n')").as_str().unwrap().to_owned();
        assert!(!text.contains(ID));
        text
    }

    pub fn resize(&mut self, (width, height): (u32, u32)) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.await_frame();
    }

    pub fn use_colours(&mut self, scheme: &str) {
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn press(&mut self, key: &str) {
        let code = if key == "Tab" { 9 } else { 0 };
        for kind in ["keyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({"type": kind, "key": key, "windowsVirtualKeyCode": code}));
        }
    }

    pub fn click(&mut self, x: f64, y: f64) {
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    /// Saves the page at both widths, if `SCREENSHOTS` names a folder.
    pub fn photograph(&mut self, name: &str) {
        for size in [PHONE, DESKTOP] {
            self.photograph_at(name, size);
        }
    }

    pub fn photograph_at(&mut self, name: &str, (width, height): (u32, u32)) {
        let Ok(folder) = env::var("SCREENSHOTS") else { return };
        self.resize((width, height));
        let whole = self.evaluate("document.documentElement.scrollHeight");
        let clip = json!({"x": 0, "y": 0, "width": width, "height": whole, "scale": 1});
        let picture = self.call("Page.captureScreenshot", json!({"clip": clip, "captureBeyondViewport": true}));
        let picture = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        fs::write(format!("{folder}/{name}-{width}.png"), picture).unwrap();
    }

    fn await_frame(&mut self) {
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 20)))");
    }
}

impl Drop for Browser {
    /// It exits, with its helpers, when its pipe closes.
    fn drop(&mut self) {
        drop(self.chromium.stdin.take());
        _ = self.chromium.wait();
    }
}
