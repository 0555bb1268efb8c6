package mqgate.support;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;

/** Authorities and the certificates that they issue, as NAME.crt, NAME.key and NAME.p12 in a directory. */
public record Certificates(Path directory) {
    public static final String STORE_PASSWORD = "store-secret";
    public static final String RSA = "-newkey rsa:2048";
    public static final String ELLIPTIC = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";

    /** The authority "ca", and its certificates "broker" and "gateway". */
    public static Certificates forBroker(Path directory) {
        Certificates certificates = new Certificates(directory);
        certificates.authority("ca");
        certificates.issue("ca", "broker", "/CN=broker", ELLIPTIC);
        certificates.issue("ca", "gateway", "/CN=gateway", ELLIPTIC);
        return certificates;
    }

    public void authority(String name) {
        request(name, "/CN=" + name, ELLIPTIC);
    }

    public void issue(String authority, String name, String subject, String keyOptions) {
        request(name, subject, keyOptions + " -CA " + authority + ".crt -CAkey " + authority + ".key"
                + " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1");
        openssl("pkcs12 -export -in " + name + ".crt -inkey " + name + ".key -out " + name + ".p12 -passout",
                "pass:" + STORE_PASSWORD);
    }

    private void request(String name, String subject, String options) {
        openssl("req -x509 -noenc -days 2 " + options + " -keyout " + name + ".key -out " + name + ".crt -subj",
                subject);
    }

    private void openssl(String words, String last) {
        List<String> command = new ArrayList<>(List.of(("openssl " + words).split(" ")));
        command.add(last);
        Child.run(directory, command);
    }

    /** A line of TOML that names one of the files. */
    public String setting(String key, String file) {
        return key + " = '" + directory.resolve(file) + "'\n";
    }

    /** Trusts the authority, and presents the holder's certificate unless that is null. */
    public SSLSocketFactory sockets(String authority, String holder) throws Exception {
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys(holder), trust(authority), null);
        return context.getSocketFactory();
    }

    public KeyStore trustStore(String authority) throws Exception {
        KeyStore trusted = KeyStore.getInstance("PKCS12");
        trusted.load(null, null);
        try (var pem = Files.newInputStream(directory.resolve(authority + ".crt"))) {
            trusted.setCertificateEntry(authority, CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        return trusted;
    }

    public TrustManager[] trust(String authority) throws Exception {
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(trustStore(authority));
        return trust.getTrustManagers();
    }

    public KeyManager[] keys(String holder) throws Exception {
        KeyManagerFactory keys = KeyManagerFactory.getInstance("SunX509");
        char[] password = STORE_PASSWORD.toCharArray();
        File store = directory.resolve(holder + ".p12").toFile();
        keys.init(holder == null ? null : KeyStore.getInstance(store, password), password);
        return keys.getKeyManagers();
    }
}
