//! What is shipped: the crates, the binary, its completions and the files in `deploy`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::gateway::{mqgate, stdout_of};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn deployed(name: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join("deploy").join(name)).unwrap()
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn each_crate_holds_its_sources_and_what_they_include_and_nothing_large() {
    for home in [Path::new(ROOT).to_owned(), Path::new(ROOT).join("codecs")] {
        let mut list = Command::new(env!("CARGO"));
        list.args(["package", "--list", "--allow-dirty", "--offline"])
            .current_dir(&home);
        let listed = stdout_of(list.output().unwrap());
        let packaged = listed
            .lines()
            .filter_map(|name| home.join(name).canonicalize().ok());
        let packaged: Vec<PathBuf> = packaged.collect();
        // A macro can hide the name of what it includes, so all that lies beside the code counts.
        let mut needed = files_under(&home.join("src"));
        for source in needed.clone() {
            let text = fs::read_to_string(&source).unwrap_or_default();
            for call in ["include_str!(\"", "include_bytes!(\""] {
                let names = text
                    .split(call)
                    .skip(1)
                    .filter_map(|rest| rest.split('"').next());
                needed.extend(names.map(|name| source.with_file_name(name)));
            }
        }
        for file in needed.into_iter().chain([home.join("LICENSE")]) {
            assert!(
                packaged.contains(&file.canonicalize().unwrap()),
                "{file:?} is not packaged"
            );
        }
        for file in packaged {
            assert!(
                file.metadata().unwrap().len() < 256 << 10,
                "{file:?} is large"
            );
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_binary_needs_only_the_c_runtime() {
    let ldd = Command::new("ldd")
        .arg(env!("CARGO_BIN_EXE_mqgate"))
        .output();
    let runtime = [
        "linux-vdso.",
        "ld-linux",
        "libc.",
        "libm.",
        "libgcc_s.",
        "libpthread.",
        "libdl.",
    ];
    for library in stdout_of(ldd.unwrap()).lines() {
        assert!(
            runtime.iter().any(|name| library.contains(name)),
            "{library}"
        );
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = stdout_of(mqgate(&["completions", "bash"]).output().unwrap());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mqgate.bash"), script).unwrap();
    for (before, typed, expected) in [("store", "sal", "salvage"), ("put", "--rep", "--reply-to")] {
        let session = format!(
            ". ./mqgate.bash; COMP_WORDS=(mqgate {before} {typed}); COMP_CWORD=2; \
             _mqgate mqgate {typed} {before}; echo \"${{COMPREPLY[@]}}\""
        );
        let bash = Command::new("bash")
            .args(["-c", &session])
            .current_dir(&folder)
            .output();
        assert_eq!(stdout_of(bash.unwrap()).trim(), expected);
    }
}

#[test]
fn the_deployed_configuration_passes_check_with_the_manifests_secrets_and_address() {
    let (folder, manifest) = (tempfile::tempdir().unwrap(), deployed("sidecar.yaml"));
    let values = |text: &str, key: &str| -> Vec<String> {
        let values = text
            .lines()
            .filter_map(|line| line.trim().strip_prefix(key));
        values.map(str::to_owned).collect()
    };
    let kustomization = deployed("kustomization.yaml");
    for name in values(kustomization.split_once("files:").unwrap().1, "- ") {
        fs::write(folder.path().join(&name), deployed(&name)).unwrap();
    }
    fs::create_dir(folder.path().join("secrets")).unwrap();
    for name in values(&manifest, "path: secrets/") {
        fs::write(folder.path().join("secrets").join(name), "password").unwrap();
    }
    let address = values(
        manifest.split_once("MQGATE_LISTEN_HTTP").unwrap().1,
        "value: ",
    )
    .remove(0);
    for variable in [None, Some(("MQGATE_LISTEN_HTTP", address))] {
        let mut check = mqgate(&["check", "--config", "mqgate.toml"]);
        let output = check.envs(variable).current_dir(&folder).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(stdout_of(output).contains("ORDERS.OUT"));
    }
}
