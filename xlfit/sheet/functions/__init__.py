"""The worksheet functions. The registry imports every module here, so each stays light."""
