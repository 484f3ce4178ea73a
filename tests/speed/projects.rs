//! Whether a command in one project pays for the other projects on the machine.

use crate::inputs::{self, word};
use crate::support::sandbox::Sandbox;
use crate::timing::{Trial, medians, milliseconds};

const COUNTS: [usize; 2] = [1, 200];
const SKILLS: usize = 20;

const INSTALL: &str = "install {folder} skill:item-0 --yes --project ~/0";
const REMOVE: &str = "remove skill:item-0 --yes --project ~/0";

/// A row's name, the commands before each run, and the command that is timed.
const ROWS: &[(&str, &[&str], &str)] = &[
    ("`check` among projects", &[], "check --project ~/0"),
    ("`install` one entry among projects", &[INSTALL, REMOVE], INSTALL),
    (
        "`install` one entry among projects, coming from another",
        &[
            INSTALL,
            REMOVE,
            "remove skill:item-1 --yes --project ~/{last}",
            "undo --yes --project ~/{last}",
        ],
        INSTALL,
    ),
];

pub fn print(filter: &str) {
    let rows: Vec<_> = ROWS.iter().filter(|(name, ..)| name.contains(filter)).collect();
    if rows.is_empty() {
        return;
    }
    let shelf = Sandbox::new();
    let folder = word(&inputs::skills(shelf.root.join("folder"), SKILLS));
    let machines = COUNTS.map(|count| {
        let sandbox = Sandbox::new();
        for index in 0..count {
            std::fs::create_dir(sandbox.home.join(index.to_string())).unwrap();
            sandbox.rigger(&format!("install {folder} --yes --project ~/{index}")).ok();
        }
        // Fills the history, so that both machines retire a change with each new one.
        for line in [REMOVE, INSTALL].repeat(10) {
            sandbox.rigger(&line.replace("{folder}", &folder)).ok();
        }
        (sandbox, (count - 1).to_string())
    });
    println!("\n| Command, ms | 1 project | 200 projects | Ratio |\n|---|--:|--:|--:|");
    for (name, preparation, timed) in rows {
        let trial = |(sandbox, last): &(Sandbox, String)| {
            let fill = |line: &str| line.replace("{folder}", &folder).replace("{last}", last);
            for line in *preparation {
                sandbox.rigger(&fill(line)).ok();
            }
            Trial::single(Sandbox::new(), |_| sandbox.rigger_command(&fill(timed)))
        };
        let times = medians(&[&|| trial(&machines[0]), &|| trial(&machines[1])]);
        let (one, many) = (milliseconds(times[0]), milliseconds(times[1]));
        println!("| {name} | {one} | {many} | {:.2} |", times[1] / times[0]);
    }
}
