package mqgate.weblogic;

import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.naming.AuthenticationException;
import javax.naming.CommunicationException;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.Name;
import javax.naming.NameNotFoundException;
import javax.naming.NameParser;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;
import weblogic.jms.extensions.WLConnection;

/**
 * A read-only JNDI context. It connects for each new name and keeps no connection, since applications seldom close
 * their contexts. The superclass is here only to send every other operation to {@link #getDefaultInitCtx}.
 */
public final class Directory extends InitialContext {
    private static final String URL_DEFAULT = "t3://localhost:7001";

    private final Hashtable<Object, Object> environment;
    private final Login login;
    private final String prefix;
    private final Map<String, Object> found = new ConcurrentHashMap<>();

    private Directory(Hashtable<?, ?> environment, Login login, String prefix) throws NamingException {
        super(true);
        this.environment = new Hashtable<>(environment);
        this.login = login;
        this.prefix = prefix;
    }

    /** Fails at once if no gateway answers or the login is refused. */
    public static Context open(Hashtable<?, ?> environment) throws NamingException {
        String url = setting(environment, PROVIDER_URL);
        Login login = new Login(new ProviderUrl(url == null ? URL_DEFAULT : url),
                setting(environment, SECURITY_PRINCIPAL), setting(environment, SECURITY_CREDENTIALS));
        Directory root = new Directory(environment, login, "");
        root.ask("");
        return root;
    }

    private static String setting(Hashtable<?, ?> environment, String key) {
        Object value = environment.get(key);
        if (value instanceof char[]) {
            return new String((char[]) value);
        } else if (value instanceof byte[]) {
            return new String((byte[]) value, StandardCharsets.UTF_8);
        }
        return value == null ? null : value.toString();
    }

    @Override
    public Object lookup(String name) throws NamingException {
        Object object = found.get(name);
        if (object == null) {
            object = resolve(composeName(name, prefix));
            found.put(name, object);
        }
        return object;
    }

    private Object resolve(String name) throws NamingException {
        Binding binding = ask(name);
        switch (binding.kind()) {
            case "queue":
            case "topic":
            case "imported-topic":
                return binding.destination();
            case "factory":
                boolean hasXa = Boolean.parseBoolean(binding.text("xa-connection-factory-enabled", "false"));
                return hasXa ? new AdapterXaFactory(login, binding) : new AdapterFactory(login, binding);
            case "context":
                return new Directory(environment, login, name);
            default:
                throw new NameNotFoundException("Nothing is named \"" + name + "\" at " + login.url);
        }
    }

    private Binding ask(String name) throws NamingException {
        try (AdapterConnection connection = AdapterConnection.open(login, Binding.NONE)) {
            connection.setWatchTopicAdvisories(false);
            connection.setReconnectPolicy(WLConnection.RECONNECT_POLICY_NONE);
            return connection.ask("lookup", name);
        } catch (JMSException cause) {
            NamingException failure = cause instanceof JMSSecurityException
                    ? new AuthenticationException(cause.getMessage())
                    : new CommunicationException("Cannot look names up at " + login.url + ": " + cause.getMessage());
            failure.setRootCause(cause);
            throw failure;
        }
    }

    @Override
    public Object lookup(Name name) throws NamingException {
        return lookup(String.join("/", Collections.list(name.getAll())));
    }

    @Override
    public Object lookupLink(String name) throws NamingException {
        return lookup(name);
    }

    @Override
    public Object lookupLink(Name name) throws NamingException {
        return lookup(name);
    }

    @Override
    public String composeName(String name, String parent) {
        return parent.isEmpty() ? name : parent + "/" + name;
    }

    @Override
    public NameParser getNameParser(String name) {
        return CompositeName::new;
    }

    @Override
    public NameParser getNameParser(Name name) {
        return CompositeName::new;
    }

    @Override
    public String getNameInNamespace() {
        return prefix;
    }

    @Override
    public Hashtable<?, ?> getEnvironment() {
        return new Hashtable<>(environment);
    }

    @Override
    protected Context getDefaultInitCtx() throws NamingException {
        throw new OperationNotSupportedException("mqgate's JNDI names can only be looked up");
    }
}
