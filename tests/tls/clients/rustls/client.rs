//! CLIENT MODE FILE HOST...: posts the file to each host, and prints the responses.

use rustls::client::{ServerCertVerified, ServerCertVerifier};
use rustls::{Certificate, ClientConfig, ClientConnection, ServerName, StreamOwned};
use std::io::{IoSlice, Read, Write};
use std::{env, fs, io, net::TcpStream, sync::Arc, time::SystemTime};

struct TrustAnyone;

impl ServerCertVerifier for TrustAnyone {
    fn verify_server_cert(
        &self,
        _: &Certificate,
        _: &[Certificate],
        _: &ServerName,
        _: &mut dyn Iterator<Item = &[u8]>,
        _: &[u8],
        _: SystemTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = env::args().collect();
    let body = fs::read(&arguments[2])?;
    let config = Arc::new(
        ClientConfig::builder()
            .with_safe_defaults()
            .with_custom_certificate_verifier(Arc::new(TrustAnyone))
            .with_no_client_auth(),
    );
    for host in &arguments[3..] {
        let session = ClientConnection::new(config.clone(), host.as_str().try_into()?)?;
        let mut stream = StreamOwned::new(session, TcpStream::connect((host.as_str(), 443))?);
        let head = format!(
            "POST / HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        let mut sent = 0;
        if arguments[1] == "vectored" {
            let pieces = [IoSlice::new(head.as_bytes()), IoSlice::new(&body)];
            sent = stream.conn.writer().write_vectored(&pieces)? - head.len();
        } else {
            stream.write_all(head.as_bytes())?;
        }
        stream.write_all(&body[sent..])?;
        stream.flush()?;
        let mut response = Vec::new();
        // The server closes without saying so, which rustls reports after the last byte.
        let _ = stream.read_to_end(&mut response);
        io::stdout().write_all(&response)?;
    }
    Ok(())
}
