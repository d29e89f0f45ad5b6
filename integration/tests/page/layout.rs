//! The page on small screens, by keyboard, and from one refresh to the next.

use serde_json::json;

use super::browser::{Browser, DESKTOP, PHONE};
use super::{CELL, bank, cell, stalled_rover};

/// Lists whatever is cut off, covered or out of reach.
const FLAWS: &str = "(() => {
    const flaws = [];
    if (document.documentElement.scrollWidth > innerWidth) flaws.push('the page scrolls sideways');
    for (const it of document.querySelectorAll('td, dd, #stage, .scroll, header')) {
        if (it.scrollWidth > it.clientWidth + 1) flaws.push(`cut: ${it.textContent.slice(0, 40)}`);
    }
    const parts = '#verdict, #graph, #tools button, #legend li, #search, #rows tr:last-child td:nth-child(4), #rates dd';
    for (const it of document.querySelectorAll(parts)) {
        it.scrollIntoView({ block: 'center' });
        const { x, y, width, height } = it.getBoundingClientRect();
        if (!it.contains(document.elementFromPoint(x + width / 2, y + height / 2))) flaws.push(`covered: ${it.outerHTML}`);
    }
    for (const it of document.querySelectorAll('.scroll, #graph')) if (it.clientHeight < 180) flaws.push('too low');
    document.querySelector('.scroll').scrollTop = 0;
    scrollTo(0, 0);
    return flaws;
})()";

/// The least contrast of any state's text, on its pill or on a card or the page.
const LEAST_CONTRAST: &str = "(() => {
    const pen = new OffscreenCanvas(1, 1).getContext('2d');
    const luminance = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
        const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };
    return Math.min(...[...legend.children, document.body].flatMap(({ className }) => {
        const pill = Object.assign(list.appendChild(document.createElement('span')), { className: `pill ${className}` });
        const ink = luminance(getComputedStyle(pill).color);
        const papers = [pill, list, document.body].map((it) => luminance(getComputedStyle(it).backgroundColor));
        pill.remove();
        return papers.map((paper) => Math.max(ink / paper, paper / ink));
    }));
})()";

const BOXES: &str = "[...document.querySelectorAll('.card, #figures div, #graph')].map((it) => JSON.stringify(it.getBoundingClientRect()))";
const CHOSEN_ROW: &str = "document.querySelector('tr[aria-selected=true]')?.dataset.id";

#[test]
#[ignore = "needs Chromium"]
fn all_is_readable_and_reachable_at_every_size() {
    let mut browser = Browser::start();
    let (rover, bank) = (stalled_rover(), bank());
    for (name, status) in [("rover", &rover.1), ("bank", &bank.1)] {
        browser.open(status.0);
        for size in [PHONE, (915, 360), (870, 700), (960, 700), (1180, 700), DESKTOP] {
            browser.resize(size);
            browser.photograph_at(name, size);
            assert_eq!(browser.evaluate(FLAWS), json!([]), "{name} at {size:?}");
        }
    }
    assert_eq!(browser.text(&cell(42, "Name")), format!("{CELL}[42]"));
    for scheme in ["light", "dark"] {
        browser.use_colours(scheme);
        let contrast = browser.evaluate(LEAST_CONTRAST).as_f64().unwrap();
        assert!(contrast >= 4.5, "{contrast} in {scheme}");
    }
    browser.open(rover.1.0);
    browser.photograph("dark");
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_alone_pans_zooms_and_chooses_a_row() {
    let mut browser = Browser::start();
    let (_rti, status, _federates) = stalled_rover();
    browser.open(status.0);
    browser.await_text("#stage", "stalled");
    let tab_to = |browser: &mut Browser, selector: &str| {
        let is_reached = |_| {
            browser.press("Tab");
            browser.evaluate(&format!("document.activeElement.matches('{selector}')")) == true
        };
        assert!((0..10).any(is_reached), "Tab never reaches {selector}");
    };
    let view = |browser: &mut Browser| -> Vec<f64> {
        browser.evaluate("graph.dataset.view").as_str().unwrap().split(' ').map(|it| it.parse().unwrap()).collect()
    };

    tab_to(&mut browser, "#graph");
    let fitted = view(&mut browser);
    browser.press("ArrowRight");
    browser.press("ArrowUp");
    let panned = view(&mut browser);
    assert!(panned[0] < fitted[0] && panned[1] > fitted[1], "{panned:?}");
    browser.press("+");
    assert!(view(&mut browser)[2] > fitted[2]);
    browser.press("0");
    assert_eq!(view(&mut browser), fitted);

    tab_to(&mut browser, "#rows tr");
    browser.press("ArrowDown");
    browser.await_refresh();
    browser.press("Enter");
    assert_eq!(browser.evaluate(CHOSEN_ROW), "2");
    browser.press("Escape");
    assert_eq!(browser.evaluate(CHOSEN_ROW), json!(null));
}

#[test]
#[ignore = "needs Chromium"]
fn rows_and_boxes_find_each_other_and_a_choice_survives_a_refresh_and_a_reload() {
    let mut browser = Browser::start();
    let (_rti, status, _federates) = bank();
    browser.open(status.0);
    let centre = |browser: &mut Browser, selector: &str| -> (f64, f64) {
        let rectangle = format!("document.querySelector({}).getBoundingClientRect()", json!(selector));
        let point =
            browser.evaluate(&format!("(({{ x, y, width, height }}) => [x + width / 2, y + height / 2])({rectangle})"));
        serde_json::from_value(point).unwrap()
    };
    let is_row_in_view = "((row, frame) => row.top >= frame.top && row.bottom <= frame.bottom + 1)(
        ...['tr[aria-selected=true]', '.scroll'].map((it) => document.querySelector(it).getBoundingClientRect()))";

    // A row brings its box to the middle of the graph, large enough to read.
    let (x, y) = centre(&mut browser, &cell(1, "Name"));
    browser.click(x, y);
    browser.await_true("Math.abs(graph.dataset.chosen.split(' ')[0] - graph.clientWidth / 2) < 1");
    browser.photograph_at("chosen", DESKTOP);
    // A box brings its row into view, even from beyond the first hundred.
    browser.evaluate("fit.click()");
    let (x, y) = centre(&mut browser, "#graph");
    browser.click(x + 10.0, y + 60.0);
    let chosen = browser.evaluate(CHOSEN_ROW);
    assert!(chosen.as_str().unwrap().parse::<u16>().unwrap() >= 100, "{chosen}");
    assert_eq!(browser.evaluate(is_row_in_view), true);

    browser.evaluate("getSelection().selectAllChildren(document.querySelector('tr[aria-selected=true]').cells[1])");
    browser.await_refresh();
    assert!(browser.evaluate("getSelection().toString()").as_str().unwrap().starts_with(CELL));
    browser.evaluate("window.isOld = true; location.reload()");
    browser.await_true(&format!("!window.isOld && {CHOSEN_ROW} === {chosen}"));
}

#[test]
#[ignore = "needs Chromium"]
fn nothing_moves_when_the_explanation_changes_or_a_federate_is_lost() {
    let mut browser = Browser::start();
    for size in [DESKTOP, PHONE] {
        let (_rti, status, [_camera, _logger, fusion, _lidar, _planner, _brakes, _steering]) = stalled_rover();
        browser.resize(size);
        browser.open(format!("{}/#6", status.0));
        browser.await_text("#stage", "stalled");
        let places = |browser: &mut Browser| (browser.evaluate(BOXES), browser.evaluate("graph.dataset.chosen"));
        let before = places(&mut browser);
        let version = status.json("/status.json")["graph_version"].take();
        fusion.reset();
        browser.await_text("#stage", "1 lost");
        assert_ne!(status.await_status(|later| later["graph_version"] != version)["lost"], json!([]));
        browser.await_refresh();
        assert_eq!(places(&mut browser), before);
    }
}
