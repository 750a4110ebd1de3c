//! Identifies ranks by raw public keys (RFC 7250), which need no certificates or clocks.

use std::sync::Arc;

use ring::rand::SystemRandom;
use ring::signature::Ed25519KeyPair;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error,
    PeerIncompatible, ServerConfig, SignatureScheme,
};

/// Holds a key pair that lasts for one attempt. Its private half never leaves this process.
pub(super) struct Identity {
    key: Arc<CertifiedKey>,
    provider: Arc<CryptoProvider>,
}

impl Identity {
    pub(super) fn generate() -> Result<Self, Error> {
        // rustls prefers aws-lc for its post-quantum key exchange, but that is a large C library.
        #[expect(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let pair = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new())
            .map_err(|_| Error::FailedToGetRandomBytes)?;
        let pair = PrivatePkcs8KeyDer::from(pair.as_ref().to_vec());
        let private = provider.key_provider.load_private_key(pair.into())?;
        let public = private.public_key().expect("an Ed25519 key has a public half").to_vec();
        Ok(Self { key: Arc::new(CertifiedKey::new(vec![public.into()], private)), provider })
    }

    pub(super) fn public_key(&self) -> &[u8] {
        &self.key.cert[0]
    }

    /// Returns the configuration for connecting to the owner of `key`.
    pub(super) fn dialling(&self, key: &[u8]) -> Result<Arc<ClientConfig>, Error> {
        let own = AlwaysResolvesClientRawPublicKeys::new(Arc::clone(&self.key));
        let mut config = ClientConfig::builder_with_provider(Arc::clone(&self.provider))
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(self.trusting(vec![key.to_vec()]))
            .with_client_cert_resolver(Arc::new(own));
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config))
    }

    /// Returns the configuration for accepting connections from the owners of `keys`.
    pub(super) fn accepting(&self, keys: Vec<Vec<u8>>) -> Result<Arc<ServerConfig>, Error> {
        let own = AlwaysResolvesServerRawPublicKeys::new(Arc::clone(&self.key));
        let mut config = ServerConfig::builder_with_provider(Arc::clone(&self.provider))
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(self.trusting(keys))
            .with_cert_resolver(Arc::new(own));
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }

    fn trusting(&self, keys: Vec<Vec<u8>>) -> Arc<TrustedKeys> {
        Arc::new(TrustedKeys { keys, provider: Arc::clone(&self.provider) })
    }
}

/// Accepts a peer that shows one of `keys`, and signs the handshake with it.
#[derive(Debug)]
struct TrustedKeys {
    keys: Vec<Vec<u8>>,
    provider: Arc<CryptoProvider>,
}

impl TrustedKeys {
    fn check_key(&self, shown: &[u8]) -> Result<(), Error> {
        let is_trusted = self.keys.iter().any(|key| key == shown);
        is_trusted.then_some(()).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn check_signature(
        &self,
        message: &[u8],
        key: &[u8],
        signed: &DigitallySignedStruct,
    ) -> Signed {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, algorithms)
    }
}

type Signed = Result<HandshakeSignatureValid, Error>;

/// Defines the methods that the verifiers of both ends have in common.
macro_rules! signatures_by_raw_keys {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Signed {
            Err(PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Signed {
            self.check_signature(message, key, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for TrustedKeys {
    fn verify_server_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_key(key).map(|()| ServerCertVerified::assertion())
    }

    signatures_by_raw_keys!();
}

impl ClientCertVerifier for TrustedKeys {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check_key(key).map(|()| ClientCertVerified::assertion())
    }

    signatures_by_raw_keys!();
}

#[cfg(test)]
impl Identity {
    /// Shows the public key of `other`, as anyone could who has read its address.
    pub(super) fn posing_as(self, other: &Self) -> Self {
        let key = CertifiedKey::new(other.key.cert.clone(), Arc::clone(&self.key.key));
        Self { key: Arc::new(key), ..self }
    }
}
