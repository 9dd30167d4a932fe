"""The hosts to which the public registries send their downloads."""

import shlex

DOWNLOADS = ["plugins-artifacts.gradle.org", "downloads.gradle.org", "repo.yarnpkg.com", "lfs.github.com",
             "github-cloud.s3.amazonaws.com", "github-cloud.githubusercontent.com"]
BUCKETS = ["storage.googleapis.com", "s3.amazonaws.com", "other.s3.amazonaws.com"]


def test_only_the_add_on_in_the_hint_opens_a_host_of_everyones_buckets(account, internet):
    internet.https(DOWNLOADS + BUCKETS, lambda request: request.headers["host"] + "\n")
    fetch = ["curl", "-s", *(f"https://{host}/" for host in DOWNLOADS + BUCKETS)]
    assert account.run(fetch).stdout.split() == DOWNLOADS + BUCKETS
    assert account.jail(fetch).stdout.split() == DOWNLOADS
    [hint] = {event["hint"] for event in account.events(verdict="deny", host=BUCKETS[0])}
    assert hint == "--profile go-storage"
    assert account.jail(fetch, *shlex.split(hint)).stdout.split() == DOWNLOADS + BUCKETS[:1]
