//! Which addresses a URL from an object may reach.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    str::FromStr,
};

use ipnet::IpNet;

use crate::{Error, Policy, Result};

/// Instance metadata that is outside the link-local ranges: Alibaba, Azure and Oracle.
const METADATA_V4: [Ipv4Addr; 3] =
    [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(192, 0, 0, 192)];
/// The first 32 bits of the same on IPv6: AWS, Google and Oracle.
const METADATA_V6: [[u16; 2]; 3] = [[0xfd00, 0xec2], [0xfd20, 0xce], [0xfd00, 0xc1]];

/// An entry of `--egress-allow`: a CIDR, an address, or an address and a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Range(IpNet),
    Socket(SocketAddr),
}

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range
            .map(Self::Range)
            .or_else(|_| text.parse().map(Self::Socket))
            .map_err(|_| Error::misconfigured(format!("{text:?} is not a CIDR, an IP address or an address:port")))
    }
}

impl Policy {
    /// The refusal does not name the address, because a webhook's URL counts as a secret value.
    pub fn check_egress(&self, address: SocketAddr) -> Result<()> {
        let ip = unwrap_v4(address.ip());
        let address = SocketAddr::new(ip, address.port());
        if self.egress_allow.contains(&Destination::Socket(address)) {
            return Ok(());
        }
        let refuse = |what: &str, entry: &str| {
            Err(Error::misconfigured(format!("its address is {what}; list {entry} in --egress-allow to allow it")))
        };
        // A range does not open these: allowing loopback for a sidecar must not expose the admin listener.
        if self.listeners.iter().any(|listener| reaches(address, *listener)) {
            return refuse("one of bursar's own listeners", "its address:port");
        }
        if self.egress_allow.iter().any(|entry| matches!(entry, Destination::Range(range) if range.contains(&ip))) {
            return Ok(());
        }
        let is_metadata = match ip {
            IpAddr::V4(ip) => ip.is_link_local() || METADATA_V4.contains(&ip),
            IpAddr::V6(ip) => ip.is_unicast_link_local() || METADATA_V6.iter().any(|p| ip.segments().starts_with(p)),
        };
        match (is_metadata, self.in_pod && is_this_host(ip)) {
            (true, _) => refuse("link-local or a cloud's metadata service", "it"),
            (_, true) => refuse("the pod's loopback", "it"),
            _ => Ok(()),
        }
    }
}

/// The IPv4 address inside a mapped or NAT64 one.
fn unwrap_v4(ip: IpAddr) -> IpAddr {
    const NAT64: Ipv6Addr = Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0);
    match ip {
        IpAddr::V6(v6) if v6.to_bits() >> 32 == NAT64.to_bits() >> 32 => Ipv4Addr::from(v6.to_bits() as u32).into(),
        other => other.to_canonical(),
    }
}

/// A connection to the unspecified address goes to loopback.
fn is_this_host(ip: IpAddr) -> bool {
    ip.is_loopback() || ip.is_unspecified()
}

fn reaches(address: SocketAddr, listener: SocketAddr) -> bool {
    let (ip, bound) = (address.ip(), listener.ip().to_canonical());
    // Only an address of this host can be bound. Nothing is sent.
    let is_ours = || is_this_host(ip) || UdpSocket::bind((ip, 0)).is_ok();
    address.port() == listener.port() && (ip == bound || ip.is_unspecified() || (bound.is_unspecified() && is_ours()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(in_pod: bool, allow: &[&str], address: &str) -> bool {
        let policy = Policy {
            in_pod,
            egress_allow: allow.iter().map(|entry| entry.parse().unwrap()).collect(),
            listeners: vec!["127.0.0.1:8090".parse().unwrap(), "0.0.0.0:8080".parse().unwrap()],
            ..Policy::default()
        };
        policy
            .check_egress(address.parse().unwrap())
            .inspect_err(|e| assert!(e.message.contains("--egress-allow")))
            .is_ok()
    }

    #[test]
    fn metadata_is_refused_in_every_spelling() {
        for address in [
            "169.254.169.254:80",
            "169.254.170.23:80",
            "100.100.100.200:80",
            "168.63.129.16:80",
            "[::ffff:169.254.169.254]:80",
            "[64:ff9b::a9fe:a9fe]:80",
            "[fe80::1]:443",
            "[fd00:ec2::254]:80",
            "[fd20:ce::254]:80",
        ] {
            assert!(!allowed(false, &[], address), "{address}");
        }
        assert!(allowed(false, &["169.254.20.0/24"], "169.254.20.10:80"));
        assert!(!allowed(false, &["169.254.20.0/24"], "169.254.169.254:80"));
    }

    #[test]
    fn private_and_public_addresses_are_allowed() {
        for address in ["10.0.0.1:8200", "192.168.1.1:443", "[fd12::1]:443", "203.0.113.9:443"] {
            assert!(allowed(true, &[], address), "{address}");
        }
    }

    #[test]
    fn loopback_is_refused_only_in_a_pod() {
        for address in ["127.0.0.1:8200", "127.9.9.9:8200", "0.0.0.0:8200", "[::1]:8200", "[::ffff:127.0.0.1]:8200"] {
            assert!(allowed(false, &[], address) && !allowed(true, &[], address), "{address}");
        }
        assert!(allowed(true, &["127.0.0.1"], "127.0.0.1:8200"));
        assert!(allowed(true, &["127.0.0.1:8200"], "127.0.0.1:8200"));
        assert!(!allowed(true, &["127.0.0.1:8200"], "127.0.0.1:8201"));
    }

    #[test]
    fn own_listeners_open_only_to_an_exact_entry() {
        for address in ["127.0.0.1:8090", "0.0.0.0:8090", "127.0.0.2:8080", "[::ffff:127.0.0.1]:8080"] {
            assert!(!allowed(false, &["127.0.0.0/8"], address), "{address}");
        }
        assert!(allowed(false, &["127.0.0.1:8090"], "127.0.0.1:8090"));
    }

    #[test]
    fn a_host_name_is_not_a_destination() {
        assert!("vault.example".parse::<Destination>().unwrap_err().message.contains("vault.example"));
    }
}
