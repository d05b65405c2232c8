"""From a session's messages to runs, and from those to what is stored."""

from __future__ import annotations

import msgspec

from pytest_jitfold.results.records import FORMAT, Claim, Environment, Message, Run, topic_of
from pytest_jitfold.results.store import Store, name_for


class Gathered:
    """What one pytest session found. Workers in unlike environments give a run each."""

    def __init__(self) -> None:
        self.runs: dict[Environment | None, Run] = {}
        self.listings: dict[str, str] = {}
        self._whole_files: set[str] = set()
        self._collected: set[str] = set()
        self._uncollected: dict[str, Claim] = {}

    def add(self, message: Message) -> None:
        for run in self.runs.values():
            for test in message.interrupted:
                run.claims.pop(test, None)
        self.listings |= message.listings
        self._whole_files.update(message.whole_files)
        self._collected.update(message.collected)
        self._uncollected |= message.uncollected
        if not (message.claims or message.audits or message.uncollected):
            return
        environment = message.environment
        key = environment and msgspec.structs.replace(environment, threads=0, hash_seed="")
        run = self.runs.setdefault(key, Run(FORMAT, environment))  # type: ignore[arg-type]
        run.topics |= message.topics
        run.claims |= message.claims
        for package, audit in message.audits.items():
            merged = run.audits.setdefault(package, audit)
            for name, kernel in list(audit.kernels.items()):
                merged.add(name, kernel)

    def fate_of(self, test: str, claim: Claim) -> Claim | None:
        """What has become of a stored claim that this session did not run. None if it is gone."""
        file = test.partition("::")[0]
        for collector, result in self._uncollected.items():
            if test.startswith((f"{collector}::", f"{collector}/")):
                return msgspec.structs.replace(
                    claim, outcome=result.outcome, message=result.message, checks=[], figures={}
                )
        gone = file in self._whole_files and test not in self._collected
        return None if gone else claim

    def store_in(self, store: Store, machine: str) -> None:
        """Update only what ran. The caller holds the store's lock."""
        stored = store.runs(machine)
        taken: list[str] = []
        for new in self.runs.values():
            name = name_for(new.environment, stored, taken)
            old = stored.get(name, Run(FORMAT, new.environment))
            fates = {
                test: self.fate_of(test, claim)
                for test, claim in old.claims.items()
                if test not in new.claims
            }
            claims = {test: claim for test, claim in fates.items() if claim} | new.claims
            audits = dict(old.audits)
            for package, audit in new.audits.items():
                partial = package in audits and audits[package].selection != audit.selection
                if audit.kernels:
                    kept = audits[package].kernels if partial else {}
                    selection = "" if kept.keys() - audit.kernels.keys() else audit.selection
                    audits[package] = type(audit)(selection, kept | audit.kernels)
            if claims or audits or name in stored:
                topics = {topic_of(test) for test in claims}
                introductions = {
                    topic: text for topic, text in (old.topics | new.topics).items() if topic in topics
                }
                stored[name] = Run(FORMAT, new.environment, introductions, claims, audits)
                store.save(machine, name, stored[name], self.listings)
                taken.append(name)
        store.tidy(machine, stored.values())
