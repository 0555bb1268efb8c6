package weblogic.jndi;

import java.util.Hashtable;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.spi.InitialContextFactory;
import mqgate.weblogic.Directory;

/** Gives a context whose names come from the gateway at the provider URL. */
public class WLInitialContextFactory implements InitialContextFactory {
    @Override
    public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
        return Directory.open(environment == null ? new Hashtable<>() : environment);
    }
}
