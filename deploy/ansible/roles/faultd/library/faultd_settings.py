#!/usr/bin/python
"""An Ansible module that puts settings into a daemon's file, if the daemon's `--check` passes with them.

A key that is not given stays as it is. Lines that people wrote are never deleted. It must run on Python 3.7.
"""
from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule  # type: ignore[import]

MARK = "  # set by the playbook"
REPEATABLE = {"webhook", "alertmanager", "feishu", "dingtalk", "wecom", "slack", "admin-user", "read-user", "act",
              "plog-dir"}


def key_of(text: str) -> str:
    return text.partition("=")[0].strip().lower().replace("_", "-")


def values_of(setting: Any) -> list[str]:
    items = setting if isinstance(setting, list) else [setting]
    return [str(item).lower() if isinstance(item, bool) else str(item) for item in items if item not in (None, "")]


def with_setting(lines: list[str], key: str, values: list[str]) -> list[str]:
    wanted = [f"{key} = {value}{MARK}" for value in values]
    if [line for line in lines if key_of(line) == key and line.endswith(MARK)] != wanted:
        lines = [line for line in lines if key_of(line) != key or not line.endswith(MARK)] + wanted

    def is_overruled(line: str) -> bool:
        return key_of(line) == key and line not in wanted and (
            key not in REPEATABLE or line.partition("=")[2].strip() in values)
    return [f"#{line}" if is_overruled(line) else line for line in lines]


def main() -> None:
    module = AnsibleModule(supports_check_mode=True, argument_spec={
        "path": {"type": "path", "required": True},
        # A webhook's address holds a secret.
        "settings": {"type": "dict", "required": True, "no_log": True},
        "daemon": {"type": "list", "elements": "str", "required": True},
        "advice": {"type": "str", "default": ""}})
    path = Path(module.params["path"])
    old = new = path.read_text(encoding="utf-8").splitlines()
    for key, setting in module.params["settings"].items():
        new = with_setting(new, key_of(key), values_of(setting))

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        os.chmod(folder, 0o711)
        draft = Path(shutil.copy(path, folder))
        os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        draft.write_text("".join(f"{line}\n" for line in new), encoding="utf-8")
        status, output, errors = module.run_command([*module.params["daemon"], "--config", str(draft), "--check"],
                                                    cwd="/")
        if status:
            causes = [line for line in output.splitlines() if line.startswith("FAILED")] or errors.splitlines()
            module.fail_json(msg=[f"{path} was left as it is.", *causes, module.params["advice"]])
        if new != old and not module.check_mode:
            draft.replace(path)
    module.exit_json(changed=new != old)


if __name__ == "__main__":
    main()
