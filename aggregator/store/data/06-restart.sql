-- Events with higher serials were masked as they arrived. A release that masks more must set this anew.
CREATE TABLE masking (since_serial INTEGER NOT NULL);
INSERT INTO masking SELECT number FROM counter;
