# shellcheck shell=bash
# Sourced by the other scripts: finds the checkout, installs packages, builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# listed_packages ARCHITECTURE LIST...: prints the packages of scripts/packages/LIST.txt. A line
# there is a package's name, and after it the one architecture that needs it, if only one does.
listed_packages() {
    local list
    for list in "${@:2}"; do
        awk -v architecture="$1" '!$2 || $2 == architecture { print $1 }' "$root/scripts/packages/$list.txt"
    done
}

# installed_packages ARCHITECTURE: prints their names, and the names that they stand in for.
installed_packages() {
    dpkg-query -W -f '${db:Status-Status} ${Architecture} ${Package}, ${Provides}\n' |
        sed -nE "s/^installed ($1|all) //p" | tr , '\n' | awk 'NF { print $1 }'
}

apt_install=(apt-get install -y -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=600)

# installable_packages NAME...: prints those that apt can install without removing anything.
installable_packages() {
    local name refusal accepted=()
    if "${apt_install[@]}" --simulate "$@" &>/dev/null; then
        echo "$@"
        return
    fi
    for name in "$@"; do
        if refusal=$("${apt_install[@]}" --simulate "${accepted[@]}" "$name" 2>&1); then
            accepted+=("$name")
        else
            printf 'Going on without %s. apt-get says:\n%s\n' "$name" "$refusal" >&2
        fi
    done
    echo "${accepted[@]}"
}

# install_packages LIST...: installs what is missing of those lists, and never removes a package.
install_packages() {
    local architecture missing
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian or Ubuntu system: assuming the packages in scripts/packages ($*)." >&2
        return
    fi
    architecture=$(dpkg --print-architecture)
    mapfile -t missing < <(listed_packages "$architecture" "$@" |
        grep -vxFf <(installed_packages "$architecture"))
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing missing packages with apt-get: ${missing[*]}" >&2
    as_root apt-get update -qq </dev/null >&2
    read -ra missing < <(installable_packages "${missing[@]}" </dev/null)
    [ ${#missing[@]} -gt 0 ] || return 0
    as_root env DEBIAN_FRONTEND=noninteractive "${apt_install[@]}" "${missing[@]}" </dev/null >&2
}

# build NAME [MESON OPTION...]: builds in build/NAME, and prints only if that fails.
build() {
    local folder=$root/build/$1 log
    shift
    if [ ! -f "$folder/build.ninja" ]; then
        echo "Building in $folder" >&2
        log=$(meson setup "$folder" "$root" "$@" 2>&1) || { echo "$log" >&2 && return 1; }
    fi
    log=$(ninja -C "$folder" 2>&1 </dev/null) || { echo "$log" >&2 && return 1; }
}

# run_tests NAME [SUITE...]: runs the tests of build/NAME, or those of some of Meson's suites.
run_tests() {
    local folder=$root/build/$1 suite
    shift
    for suite in "$@"; do
        [[ $suite == unit || -s $root/tests/$suite/meson.build ]] ||
            { echo "There are no tests in tests/$suite." >&2 && return 2; }
    done
    rm -f "$folder"/tests/*.tap
    meson test -C "$folder" --no-rebuild --verbose "${@/#/--suite=}"
}

# tracked [OPTION...] [PATTERN...]: lists the checkout's files, without those that git ignores.
tracked() {
    git -C "$root" ls-files --cached --others --exclude-standard "$@"
}

# Prints a tar archive of those files as they are now.
source_files() {
    tracked -z | tar -c -C "$root" --ignore-failed-read --null -T -
}
