# Sourced from the workspace root: installs the servers that tests and benchmarks start into .tools.

packages="etcd=3.4.16 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 kubernetes-server=1.34.3 moto=5.1.22 vault=2.0.1"
# These two read the trust stores that bursar writes. macOS has a keytool that only offers to install Java.
openssl version 2>/dev/null | grep -q '^OpenSSL [3-9]' || packages="$packages openssl=3"
keytool -help >/dev/null 2>&1 || packages="$packages openjdk=25"
# This one reads the keys of the SSHKey generator.
command -v ssh-keygen >/dev/null || packages="$packages openssh"

# The stamp is written last, so an interrupted installation or a changed pin installs again.
if [ -z "${BURSAR_TEST_TOOLS:-}" ] && [ "$(cat .tools/pinned 2>/dev/null)" != "$packages" ]; then
    if ! command -v micromamba >/dev/null; then
        cat >&2 <<EOF
$0: micromamba is not installed.
The tests run on a real etcd, kube-apiserver, kube-controller-manager, Vault and moto, which it fetches from conda-forge.
Install it (https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html) and run this again,
or set BURSAR_TEST_TOOLS to the absolute path of a folder whose bin/ holds those programs, kubectl and helm.
EOF
        exit 1
    fi
    rm -rf .tools
    # shellcheck disable=SC2086 # one argument per package
    micromamba create --yes --quiet --prefix "$PWD/.tools" --override-channels --channel conda-forge $packages
    echo "$packages" >.tools/pinned
fi

export AWS_EC2_METADATA_DISABLED=true
