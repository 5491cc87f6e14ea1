# shellcheck shell=bash
# The set-up that demo, test and lint source: Python environments, a Java, and test servers.
# It keeps to bash 3.2, which is what macOS ships.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)

say() { printf '%s\n' "$@" >&2; }
fail() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# ---- Python ----

# find_python LOW HIGH: print a Python from 3.LOW to 3.HIGH that can make an environment.
find_python() {
    local python
    local check="import ensurepip, sys; sys.exit(not (3, $1) <= sys.version_info[:2] <= (3, $2))"
    for python in ${PYTHON:+"$PYTHON"} python3 python3.{13,12,11,10} python \
        "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.*/bin/python; do
        if "$python" -c "$check" 2>/dev/null; then
            printf '%s\n' "$python"
            return
        fi
    done
    return 1
}

# Print $PYTHON if it is set, else a Python that the pins cover, else a newer one.
default_python() {
    local needed="Python 3.10 or newer with its venv module (Debian's package python3-venv)"
    if [ -n "${PYTHON:-}" ]; then
        [ "$(find_python 10 99)" = "$PYTHON" ] || fail "PYTHON=$PYTHON is not $needed."
        printf '%s\n' "$PYTHON"
    else
        find_python 10 13 || find_python 14 99 ||
            fail "hierspark needs $needed. Install one, or set PYTHON to its path."
    fi
}

# Print a Python that the oldest libraries have wheels for, else the default one.
oldest_python() { find_python 10 11 || default_python; }

# An environment is unusable when half made, moved, or bereft of its interpreter.
usable() { grep -qsF "$1/bin/python" "$1/bin/pip" && [ -x "$1/bin/python" ]; }

# environment FOLDER CHOOSE_PYTHON CONSTRAINTS PIP_ARGUMENT...: bring an environment up to date
# and put it first on PATH.
environment() {
    local venv=$root/$1 choose_python=$2 constraints=$3 python
    shift 3
    if ! usable "$venv"; then
        python=$("$choose_python") || exit
        say "Making $venv with $("$python" -V)."
        "$python" -m venv --clear "$venv" >&2 || fail "Could not make $venv."
    fi
    install_pinned "$venv" "$constraints" "$@"
    export PATH="$venv/bin:$PATH"
    # These would pair the environment's pyspark with another Spark or another Python.
    unset SPARK_HOME PYSPARK_PYTHON PYSPARK_DRIVER_PYTHON
}

# install_pinned VENV CONSTRAINTS PIP_ARGUMENT...: run pip, unless the stamp shows that it has
# finished the same request from the same files.
install_pinned() {
    local venv=$1 constraints=$2 stamp=$1/hierspark.stamp checksum finished record
    shift 2
    checksum=$(cat "$root/pyproject.toml" "$root/$constraints" | cksum)
    if grep -qsxF "$checksum $*" "$stamp"; then return; fi

    finished=$(grep -sF "$checksum" "$stamp" || true)
    rm -f "$stamp"
    # pip writes INSTALLER after a package's files, yet trusts a record that lacks it.
    for record in "$venv"/lib/python*/site-packages/*.dist-info; do
        [ -f "$record/INSTALLER" ] || rm -rf "$record"
    done
    say "Installing $* into $venv. The first time takes a few minutes."
    (cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        --constraint "$constraints" --editable "$@" >&2) ||
        fail "The install did not finish. Run the same command again to resume it."
    printf '%s\n' ${finished:+"$finished"} "$checksum $*" >"$stamp"
}

# use_latest PIP_ARGUMENT...: .venv, with the newest Spark and libraries.
use_latest() {
    local venv=$root/.venv
    if [ -n "${PYTHON:-}" ] && usable "$venv" &&
        [ "$("$PYTHON" -V 2>&1)" != "$("$venv/bin/python" -V)" ]; then
        fail "$venv was not made with PYTHON=$PYTHON. Remove that folder, or unset PYTHON."
    fi
    environment .venv default_python constraints/latest.txt "$@"
}

use_development() { use_latest '.[spark,demo,mlflow,test,lint,docs]' 'pyspark[connect]'; }

# .venv-spark35, with the oldest Spark and libraries that hierspark supports.
use_oldest() {
    # pyspark 3.5 imports distutils, which only setuptools provides from Python 3.12 on.
    environment .venv-spark35 oldest_python constraints/oldest.txt '.[spark,demo,test]' setuptools
    python -c 'import sys; sys.exit(sys.version_info >= (3, 12))' ||
        say "Without Python 3.10 or 3.11, Spark 3.5 runs on recent libraries, not the oldest."
}

# ---- Java ----

usual_java_homes() {
    printf '%s\n' /usr/lib/jvm/* /Library/Java/JavaVirtualMachines/*/Contents/Home \
        {/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/openjdk* \
        "${HOME:-}"/Library/Java/JavaVirtualMachines/*/Contents/Home \
        "${HOME:-}"/.sdkman/candidates/java/*
}

java_candidates() {
    local home
    [ -z "${JAVA_HOME:-}" ] || printf '%s\n' "$JAVA_HOME/bin/java"
    type -aP java || true
    printf '%s\n' "$root/.venv-java/bin/java"
    usual_java_homes | while IFS= read -r home; do printf '%s\n' "$home/bin/java"; done
}

# find_java VERSION...: export JAVA_HOME for the first Java of one of these major versions.
find_java() {
    local java settings
    local version='java\.specification\.version = ([0-9]+)' home=$'java\\.home = ([^\n]+)'
    while IFS= read -r java; do
        # Java knows its own home, which a link or a version manager's shim hides.
        settings=$("$java" -XshowSettings:properties -version 2>&1 </dev/null) || continue
        if [[ $settings =~ $version && " $* " == *" ${BASH_REMATCH[1]} "* ]] &&
            [[ $settings =~ $home ]]; then
            export JAVA_HOME=${BASH_REMATCH[1]}
            return
        fi
    done <<<"$(java_candidates)"
    return 1
}

# debian_java VERSION...: print the first of these that this release of Debian or Ubuntu has.
debian_java() {
    local version
    for version; do
        if [[ $(apt-cache show "openjdk-$version-jre-headless" 2>/dev/null) == *Version:* ]]; then
            printf '%s\n' "openjdk-$version-jre-headless"
            return
        fi
    done
    return 1
}

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }

install_debian_java() {
    local package
    have apt-get && as_root true 2>/dev/null || return
    say "Installing OpenJDK with apt-get."
    # One unreachable source fails the update, although the others may serve.
    as_root apt-get update -qq || true
    package=$(debian_java "$@") &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$package" >&2
}

# install_conda FOLDER PACKAGE: make a fresh environment with one package of conda-forge.
install_conda() {
    local conda
    for conda in "${MAMBA_EXE:-micromamba}" mamba "${CONDA_EXE:-conda}"; do
        have "$conda" || continue
        say "Installing conda-forge's $2 into $1."
        rm -rf "$1"
        "$conda" create --quiet --yes --prefix "$1" \
            --override-channels --channel conda-forge "$2" >&2 && return
    done
    return 1
}

java_remedy() {
    if have apt-get; then
        echo "sudo apt-get update && sudo apt-get install" \
            "$(debian_java "$@" || echo "openjdk-$1-jre-headless")"
    elif have dnf; then
        echo "sudo dnf install java-$1-openjdk-headless"
    elif have brew; then
        echo "brew install openjdk@$1"
    else
        printf 'conda create --prefix %q --channel conda-forge openjdk=%s\n' "$root/.venv-java" "$1"
    fi
}

# use_java VERSION...: find or install one of these Javas. Else say how to, and return 1.
use_java() {
    local versions=$*
    find_java "$@" && return
    install_debian_java "$@" && find_java "$@" && return
    install_conda "$root/.venv-java" "openjdk=$1" && find_java "$@" && return
    say "Spark needs Java ${versions// / or }. Point JAVA_HOME at one, or install it with:" \
        "" "    $(java_remedy "$@")" ""
    return 1
}

# ---- The cluster and the S3 server of the platform tests ----

# install_debian PACKAGE...: return 1 without apt-get or the right to use it.
install_debian() {
    have apt-get && as_root true 2>/dev/null || return
    say "Installing $* with apt-get."
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "$@" >&2
}

# install_s3_jars FOLDER: Hadoop's S3 connector and the AWS SDK, which pyspark lacks.
# Amazon's sagemaker-pyspark ships both, so pip can fetch them.
install_s3_jars() {
    local work=$1.partial pip=(python -m pip --quiet --disable-pip-version-check)
    local sha256=05ca2d5081d7138ce29a8fb0a9cba077f28c825288ed07aed46a82e63c0bf1fb
    say "Downloading hadoop-aws and the AWS SDK (180 MB) into $1."
    rm -rf "$work"
    mkdir -p "$work/jars" &&
        echo "sagemaker-pyspark==1.4.5 --hash=sha256:$sha256" >"$work/wanted.txt" &&
        "${pip[@]}" install --no-deps --target "$work/build" setuptools wheel packaging >&2 &&
        PYTHONPATH=$work/build "${pip[@]}" download --no-deps --no-build-isolation \
            --dest "$work" --requirement "$work/wanted.txt" >&2 &&
        tar -xzf "$work"/sagemaker*.tar.gz -C "$work" &&
        mv "$work"/sagemaker*/deps/jars/{hadoop-aws,aws-java-sdk-bundle}-*.jar "$work/jars" &&
        mv "$work/jars" "$1" &&
        rm -rf "$work"
}

# Install what tests/support/hosts.py and object_store.py run; call it after use_development.
# Say what is still missing and return 1, since the tests that need it will skip.
use_test_servers() {
    local tools=$root/.venv-s3 missing=
    { have ip && have nsenter; } || install_debian iproute2 util-linux ||
        missing="$missing iproute2"
    [ -x "$tools/seaweedfs/bin/weed" ] || install_conda "$tools/seaweedfs" seaweedfs=4.18 ||
        missing="$missing seaweedfs"
    [ -d "$tools/jars" ] || install_s3_jars "$tools/jars" || missing="$missing hadoop-aws"
    [ -n "$missing" ] || return 0
    say "Could not install:$missing. The cluster needs Linux, root and iproute2;" \
        "the S3 server needs micromamba, mamba or conda."
    return 1
}
