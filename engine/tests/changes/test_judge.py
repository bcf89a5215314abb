"""apply judges a file by what it can do here, whatever its name."""

from engine.tests.changes.checkouts import CheckoutCase

TRUST = '{"version": 1, "signers": ["name+0123abcd+AAAA"]}'


def writes(*paths):
    return "".join(f"mkdir -p \"$(dirname '{path}')\"; echo '#' >> '{path}'\n" for path in paths)


class GitFolders(CheckoutCase):
    def test_they_are_closed_under_any_name_but_for_fixtures_and_work_trees(self):
        self.commit("git init -q --bare --template= tests/fixture; touch tests/fixture/refs/keep")
        self.sh("""git init -q --bare --template= a/b/remote; mkdir layout
                   git clone -q --bare --template= . layout/.bare
                   git -C layout/.bare worktree add -q ../beside -b beside
                   git -C layout/.bare worktree add -q within -b within""")
        closed = {"a/b/remote/hooks/post-receive", "a/b/remote/new", "layout/.bare/config"}
        plain = ("layout/beside/file", "layout/.bare/within/file", "a/b/file")
        self.box(writes(*closed, *plain))
        self.assert_denied(closed, "in a git folder", "--allow-sensitive")
        fixture = {"tests/fixture/config", "tests/fixture/hooks/update"}
        self.box(writes(*fixture, *plain))
        self.assert_denied(fixture, "takes for a repository")
        self.apply("--allow-sensitive")

    def test_a_patch_cannot_make_or_complete_one(self):
        self.commit("mkdir -p begun/objects; touch begun/objects/keep; "
                    "mkdir tracked; echo 'ref: refs/heads/main' > tracked/HEAD")
        made = {"new/HEAD", "new/objects/x", "new/refs", "new/config", "begun/HEAD", "begun/refs/x",
                "linked/head", "linked/commondir"}
        self.box(writes(*made, "source/objects/x", "source/refs/x", "source/head/x"))
        self.assert_denied(made, "in a git folder", "--allow-sensitive")
        self.apply("--branch", "fixture", code=1)
        self.apply("--branch", "fixture", "--allow-sensitive")
        fixture = {"tracked/objects/x", "tracked/refs/x", "tracked/config"}
        self.box(writes(*fixture))
        self.assert_denied(fixture, "takes for a repository")


class Settings(CheckoutCase):
    def test_what_any_key_names_is_sensitive(self):
        self.commit("mkdir test; touch test/a; ln -s real linked")
        self.write(self.home / "later", '[diff "x"]\ntextconv = tools/convert\n')
        self.sh(r"""git config core.fsmonitor tools/watch
                    git config filter.a.clean 'python3 -m filters.clean %f'
                    git config merge.a.driver \
                        "sh -c '\"\$(git rev-parse --show-toplevel)/my tool\"'"
                    git config made.up.key 'run --with=linked'
                    git config alias.t '!make test'; git config alias.d '!cd deploy && ./go'
                    git config --global commit.template message; git config add-on.hooks checks
                    git config includeIf.onbranch:other.path ~/later
                    git init -q --template= nested; git -C nested config core.hooksPath ../hooks
                    git -C nested config core.pager ./page
                    git init -q --bare --template= bare; git -C bare config core.editor ../edit
                    mkdir .git/hooks
                    echo 'grep a package.json; exec scripts/lint' > .git/hooks/pre-commit""")
        named = {"tools/watch", "filters/clean.py", "my tool", "real", "deploy/go", "message",
                 "tools/convert", "hooks/pre-commit", "nested/page", "edit", "scripts/lint",
                 "checks/any"}
        self.box(writes(*named, "tools/other", "test/a", "page", "package.json", "main", "Alice"))
        self.assert_denied(named, "sensitive")
        self.apply("--allow-sensitive")

    def test_the_users_own_settings_count_without_a_repository(self):
        self.sh("mv ~/.gitconfig dotfile; ln -s $PWD/dotfile ~; mv ~/dotfile ~/.gitconfig; "
                "git config --global core.pager $PWD/pager; git config --global core.editor vi")
        self.box(writes("dotfile", "pager", "vi"))
        self.assert_denied({"dotfile", "pager"}, "sensitive")

    def test_trust_files_and_other_tools_files_are_sensitive(self):
        self.write("ci/keys", TRUST)
        self.write(".yarnrc.yml", "yarnPath: tools/yarn\n")
        named = {"ci/keys", "job.trust.json", ".hg/hgrc", ".yarnrc.yml", "tools/yarn", ".nvmrc",
                 "crate/.cargo/config.toml", "mise.ci.toml"}
        self.box(f"""{writes(*named, "mise.c", "Cargo.toml")} echo '{TRUST}' > new
                     echo '{{"version": 1, "signers": ["Alice"]}}' > data.json""")
        self.assert_denied(named | {"new"}, "a Postern trust file")
