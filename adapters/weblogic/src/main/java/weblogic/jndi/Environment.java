package weblogic.jndi;

import java.util.Hashtable;
import javax.naming.Context;
import javax.naming.NamingException;
import mqgate.weblogic.Directory;

/** Another way to fill in a JNDI environment. */
public final class Environment {
    public static final String DEFAULT_INITIAL_CONTEXT_FACTORY = "weblogic.jndi.WLInitialContextFactory";

    private final Hashtable<Object, Object> settings = new Hashtable<>();

    public Environment() {
    }

    public Environment(Hashtable<?, ?> settings) {
        this.settings.putAll(settings);
    }

    public void setProviderUrl(String url) {
        set(Context.PROVIDER_URL, url);
    }

    public void setProviderURL(String url) {
        setProviderUrl(url);
    }

    public void setSecurityPrincipal(String user) {
        set(Context.SECURITY_PRINCIPAL, user);
    }

    public void setSecurityCredentials(Object password) {
        set(Context.SECURITY_CREDENTIALS, password);
    }

    public Context getInitialContext() throws NamingException {
        return Directory.open(settings);
    }

    private void set(String key, Object value) {
        settings.compute(key, (name, old) -> value);
    }
}
